// The manual's estimator as an outside plugin, on an env that rewards each step: from its file to the gradient and the report.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { agree } from '../../support/agree.js';
import { writeFolder } from '../../support/config-files.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../support/counter-recipe.js';
import { counterEnv, wordsAgent } from '../../support/fake-trainer.js';
import { blocksOf } from '../../support/manual.js';

const { text: source } = blocksOf('docs/guides/algorithms.md').find(({ path }) => path === 'plugins/turn-return.mjs');
t.ok(source.trimEnd().split('\n').length < 40, 'it has under 40 lines');

const root = writeFolder(t, {});
mkdirSync(join(root, 'node_modules'));
symlinkSync(packageRoot, join(root, 'node_modules/recipe-rl'), 'junction');
writeFileSync(join(root, 'turn-return.mjs'), source);
const estimator = (await import(pathToFileURL(join(root, 'turn-return.mjs')))).default;

// An untrained model's replies are noise, so the action goes by the reply's first character. A tap earns 1, and `back` ends the episode.
async function reset(task) {
  const session = await counterEnv().reset(task);
  return { ...session, step: async (action) => ({ ...(await session.step(action)), reward: action.type === 'tap' ? 1 : -0.5 }) };
}
const parse = (reply) => ({ type: reply.codePointAt(0) % 4 === 0 ? 'back' : 'tap' });
const [env, agent] = counterPlugins({ reset });
const plugins = [env, { ...agent, create: () => ({ ...wordsAgent, parse }) }, estimator];
const file = writeCounterRecipe(root, {
  grpo: { max_num_steps: 1, val_at_start: false, val_at_end: false },
  policy: { generation: { max_new_tokens: 24, stop_strings: [...'aeiou0123456789'] } },
  loss: { aggregation: 'token-mean' },
  run: { keep_train_episodes: null },
  reward: 'score',
  advantage: { plugin: 'turn_return', gamma: 0.5 },
});
const { dir } = await run(file, [`run.dir='${join(root, 'run')}'`], { plugins });
const episodes = readJsonLines(dir, 'episodes/step-1.jsonl');
const turns = episodes.flatMap((episode) => episode.turns);

const returnFrom = (episode, from) => episode.turns.slice(from).reduce((sum, { reward = 0 }, later) => sum + reward / 2 ** later, 0);
const expected = episodes.flatMap((episode) =>
  episode.turns.map((_, turn) => {
    const peers = episodes.filter((other) => other.group === episode.group && other.turns[turn]).map((other) => returnFrom(other, turn));
    return returnFrom(episode, turn) - peers.reduce((sum, value) => sum + value) / peers.length;
  }),
);
t.ok(episodes.some((episode) => new Set(episode.turns.map(({ advantage }) => advantage)).size > 2), "an episode's turns differ");
agree(t, turns.map(({ advantage }) => advantage), expected, "the run folder has each turn's advantage");

// With one update every ratio is 1, so the loss is minus the mean advantage of a token.
const [{ loss, reply_tokens: tokens, grad_norm: norm }] = readJsonLines(dir, 'metrics.jsonl');
agree(t, [loss], [-turns.reduce((sum, turn, at) => sum + turn.reply_tokens * expected[at], 0) / tokens], 'each turn trains on its own');
t.ok(norm > 0);
t.match(readFileSync(join(dir, 'report.html'), 'utf8'), /"credit":"reward 1, advantage -?\d/, 'the report shows it');
