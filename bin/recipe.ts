#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError, Option } from 'commander';
import { RecipeError } from '../core/errors.js';
import { packageRoot } from '../core/package.js';

type Verb = (args: string[], flags: never) => Promise<void>;

const USAGE_ERROR = 2;
const RECIPE = "a recipe's name, a YAML file, a lock file or a run folder";
const OVERRIDES = 'key=value, +key=value, ~key, or group=option such as scale=smoke';

const { version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')) as { version: string };

const program = new Command('recipe')
  .description('Turns one YAML file into a reinforcement-learning run.')
  .version(version)
  .showHelpAfterError('(add --help for usage)')
  .exitOverride();

/** Each verb's file is loaded only when it runs. */
function verb(name: string, description: string, load: () => Promise<{ default: Verb }>): Command {
  const command = program.command(name).description(description);
  return command.action(async () => (await load()).default(command.args, command.opts() as never));
}

verb('run', 'train a recipe', () => import('./run.js'))
  .argument('<recipe>', RECIPE)
  .argument('[overrides...]', OVERRIDES);

verb('eval', "evaluate a recipe's model, or a run's with the run's own settings", () => import('./eval.js'))
  .argument('<recipe>', RECIPE)
  .argument('[overrides...]', OVERRIDES);

verb('compose', 'print the resolved config; a file without "recipe: 1" is composed as plain Hydra', () => import('./compose.js'))
  .argument('<recipe>', RECIPE)
  .argument('[overrides...]', OVERRIDES)
  .option('--json', 'print JSON instead of YAML')
  .option('-m, --multirun', 'print the config of each point of a sweep, such as seed=1,2,3')
  .addOption(new Option('--dialect <name>', 'how a plain file inherits').choices(['hydra', 'nemo-rl']));

verb('list', 'list the recipes and plugins', () => import('./list.js')).option('--json', 'print JSON');

verb('init', 'make a project with a recipe, a plugin and editor support; changes no existing file', () => import('./init.js'))
  .argument('[dir]', 'its folder (default: this one)');

verb('schema', "print the JSON Schema for editors, with the project's own plugins", () => import('./schema.js'))
  .option('-o, --output <file>', 'write it to this file');

// A reader such as `head` may close the pipe early. A run then goes on, and still cleans up after itself.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  } else {
    console.error(error instanceof RecipeError ? error.message.replace(/(?![\n\t])\p{Cc}/gu, '\ufffd') : error);
    process.exitCode = error instanceof RecipeError ? error.exitCode : 1;
  }
}
