// Every `recipe …` command in the Markdown files is one that the program takes, and composes if it names a shipped recipe.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { openRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { program } from '../../dist/bin/program.js';
import { recipeCommands } from '../support/manual.js';

const below = (folder) => readdirSync(join(packageRoot, folder), { recursive: true }).map((name) => join(folder, name));
const pages = ['README.md', 'CONTRIBUTING.md', ...below('docs'), ...below('recipes')].filter((file) => file.endsWith('.md'));
const shipped = readdirSync(join(packageRoot, 'recipes'));

/** The text may mention a verb or a flag without its arguments. */
const INCOMPLETE = ['missingArgument', 'optionMissingArgument', 'missingMandatoryOptionValue'].map((code) => `commander.${code}`);
/** A guide's own plugin, which test/slow/guides.test.js has. */
const OWN_PLUGIN = /flaky_pocket/;

program.configureOutput({ writeErr() {} });
for (const command of program.commands) command.configureOutput({ writeErr() {} }).action(() => undefined);
let composed = 0;

async function check({ words, isInline }) {
  try {
    program.parse(words, { from: 'user' });
  } catch (error) {
    if (isInline && INCOMPLETE.includes(error.code)) return;
    throw error;
  }
  const command = program.commands.find((each) => each.name() === words[0]);
  const [name, ...rest] = command.args;
  if (!shipped.includes(name) || rest.some((word) => OWN_PLUGIN.test(word))) return;
  const overrides = rest.filter((word) => /^~|=[^…<]/.test(word));
  const files = await openRecipe(name, { plugins: builtins });
  for (const job of command.opts().multirun ? files.jobs(overrides) : [overrides]) files.load(job);
  composed++;
}

await t.rejects(check({ words: ['run', 'da-grpo', '--quickly'], isInline: true }), /unknown option/);
await t.rejects(check({ words: ['run', 'da-grpo', 'grpo.steps=3'] }), /grpo\.steps/);

for (const page of pages) {
  for (const command of recipeCommands(page)) await t.resolves(check(command), `${page}: ${command.line}`);
}
t.ok(composed > 50, 'the commands were found');
