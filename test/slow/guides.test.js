// The files and commands of the tutorial and the guides, taken from their Markdown and run in an empty project.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { gradients } from '#core/tensor/index.js';
import { agree } from '../support/agree.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { evaluate } from '../support/evaluate.js';
import { blocksOf, commandsOf, follow, newUser, recipeCommands } from '../support/manual.js';

t.setTimeout(900_000);
const skip = process.platform === 'win32' && 'the pages are written for a POSIX shell';
const test = (name, body) => t.test(name, { skip, timeout: 600_000 }, body);

await test('the tutorial', async (t) => {
  const user = newUser(t);
  follow(t, user, 'docs/start/tutorial.md', (command) => {
    // These two would build the clone, under the other tests. The long suite has the run of `npm start`.
    if (['npm start', 'npm link'].includes(command)) return false;
    return command.startsWith('recipe run sapo') ? `${command} grpo.max_num_steps=2` : command;
  });

  const [{ eval: first }, sapo] = ['first', 'sapo'].map((run) => readJson(user.cwd, 'runs', run, 'summary.json'));
  t.ok(first.before.success_rate < 0.2 && first.after.success_rate > 0.85, 'the model learns', { first });
  t.strictSame([sapo.status, sapo.optimizer_updates, sapo.paper_differences], ['completed', 4, []]);
  t.match(readFileSync(join(user.cwd, 'runs/first/report.html'), 'utf8'), 'progress − penalty × lost');
  const suggested = recipeCommands('docs/start/tutorial.md').filter(({ isInline, words }) => isInline && words[1] === 'inbox');
  for (const { line } of suggested) t.match(user.run(line.replace('recipe run', 'recipe compose')), 'careful', line);

  // The expected values are verl's and TRL's.
  const { objective } = (await import(pathToFileURL(join(user.cwd, 'plugins/sapo.mjs')))).default.create({ tau_pos: 1, tau_neg: 1.05 });
  const found = await evaluate({ logRatio: [1.25, 1.5, 0.5, 4].map(Math.log), advantage: [1, 1, -1, -1] }, ({ logRatio, advantage }) => {
    const loss = objective({ ratio: logRatio.exp(), advantage }).neg();
    return { loss, gradient: gradients(loss.sum(), [logRatio])[0] };
  });
  agree(t, found.loss, [-2.248706, -2.489837, 1.415938, 3.652986], "SAPO's loss");
  agree(t, found.gradient, [-1.23067, -1.410022, 0.46707, 0.630445], 'its gradient');
});

await test('an environment in JavaScript', async (t) => {
  follow(t, newUser(t), 'docs/guides/javascript-environment.md');
});

await test('a new architecture', async (t) => {
  const python = process.env.RECIPE_PYTHON;
  const probe = "import importlib.util as util; assert util.find_spec('torch') and util.find_spec('transformers')";
  const hasPeer = Boolean(python) && spawnSync(python, ['-c', probe]).status === 0;
  const user = newUser(t, python);
  const printed = follow(t, user, 'docs/guides/new-architecture.md', (command) => (hasPeer || !/^python /.test(command)) && command);
  const losses = readJsonLines(user.cwd, 'runs/olmo/metrics.jsonl').map(({ loss }) => loss);
  t.ok(losses.at(-1) < losses[0] / 2, 'the loss falls', { losses });
  t.ok(readJsonLines(user.cwd, 'replies.jsonl').length >= 20, 'the replies are printed');

  const config = readJson(user.cwd, 'tiny-olmo/config.json');
  user.run('cp -r tiny-olmo tiny-mistral');
  user.write('tiny-mistral/config.json', JSON.stringify({ ...config, model_type: 'mistral', sliding_window: null }));
  user.run('recipe run gridsim-base policy.model_name=./tiny-mistral grpo.max_num_steps=2 env.test_size=4 run.dir=runs/mistral');

  await t.test('against transformers', { skip: !hasPeer && 'RECIPE_PYTHON names no Python with torch and transformers' }, async (t) => {
    const mistral = user.run('node dump.mjs runs/mistral | python compare.py runs/mistral/checkpoints/step-2');
    for (const [name, output] of Object.entries({ olmo: printed, mistral })) {
      const difference = Number(/largest difference: (\S+)/.exec(output)[1]);
      t.ok(difference > 0 && difference < 1e-4, name, { output });
    }
  });
});

await test('the plugin reference', async (t) => {
  const user = newUser(t);
  user.run('npm init -y && npm link recipe-rl');
  follow(t, user, 'docs/reference/plugins.md');
  t.match(user.run('node train.mjs'), /episodes: 20\b/);
});

await test('the guide to recipes', async (t) => {
  const user = newUser(t);
  const blocks = blocksOf('docs/guides/recipes.md');
  user.write('recipes/mine.yaml', blocks.find(({ text }) => text.startsWith('# recipes/mine.yaml')).text);
  for (const command of commandsOf(blocks.find(({ language }) => language === 'sh').text)) t.ok(user.run(command), command);
});

await test('the README', async (t) => {
  const user = newUser(t);
  follow(t, user, 'README.md', () => false);
  const { line } = recipeCommands('README.md').find(({ words }) => words[1] === 'mine.yaml');
  t.match(user.run(`${line} grpo.max_num_steps=1 grpo.num_prompts_per_step=2 env.test_size=10`), /10 held-out episodes/);
});
