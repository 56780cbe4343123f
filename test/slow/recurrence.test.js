// Recurrent layers on prefix trees and in the cache. test/core/model/layers/architectures.test.js ties both of their forms to transformers.
import partition from 'lodash/partition.js';
import range from 'lodash/range.js';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { PrefixTree } from '#core/model/policy/prefix-tree.js';
import { layOutRecurrence } from '#core/model/policy/recurrence.js';
import { agree, agreeByName } from '../support/agree.js';
import * as golden from '../support/golden.js';

const { goldenPath, joined, openPolicy } = golden;
const MODEL = goldenPath('qwen3.5-text');
const SAMPLING = { maxNewTokens: 40, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
const ALONE = { temperature: 1, microBatchSize: 1 };

const text = (random, length) => range(length).map(() => 7 + random.int(40));
const promptOf = (tokens) => ({ tokens, images: [] });

/** A layer's A_log and dt_bias have two entries, each a sum over all tokens that may nearly cancel. So they share one scale. */
function decaysAndRest(gradient) {
  const [decays, rest] = partition([...gradient], ([name]) => /A_log|dt_bias/.test(name));
  return { rest: new Map(rest), decays: joined(decays.map(([, { data }]) => data)) };
}

for (const seed of range(4)) {
  t.test(`a random tree has the gradient of its sequences one by one, seed ${seed}`, async (t) => {
    const random = new Random('tree', seed);
    const paths = [text(random, 200), text(random, 3)];
    // Forks at a chunk's edges, and anywhere.
    for (const kept of [1, 63, 64, 65, 128, ...range(8).map(() => random.int(190))]) {
      paths.push([...paths[random.int(paths.length)].slice(0, kept), ...text(random, 2 + random.int(64))]);
    }
    const sequences = paths.map((path, at) => {
      const cut = 1 + random.int(path.length - 1);
      return { prompt: promptOf(path.slice(0, cut)), reply: path.slice(cut), weight: 0.01, advantage: (at % 3) - 0.5 };
    });
    const results = [];
    for (const microBatchSize of [1, 100]) {
      const policy = await openPolicy(MODEL);
      const scored = await policy.accumulate(sequences, { temperature: 1, microBatchSize });
      const logprobs = joined(scored.sequences.map((sequence) => sequence.logprobs));
      results.push({ ...policy.tokens, logprobs, ...(await golden.takeGradient(t, policy)) });
    }
    const [apart, shared] = results;
    t.ok(shared.computed < 0.8 * apart.computed);
    agree(t, shared.logprobs, apart.logprobs, 'log-probabilities');
    const [found, expected] = [shared, apart].map(({ gradient }) => decaysAndRest(gradient));
    agreeByName(t, found.rest, expected.rest, 'gradient');
    // At seed 2 they all nearly cancel, and rounding alone gives 1e-4.
    agree(t, found.decays, expected.decays, "the decays' gradient", 3e-4);
  });
}

t.test('a long path with a fork at each token keeps two states open, whichever branch came first', async (t) => {
  const tree = new PrefixTree();
  for (const length of range(100, 0)) tree.add(promptOf([...new Array(length).fill(7), 8]));
  const nodes = tree.nodes();
  t.ok(layOutRecurrence(nodes, nodes.length)['state:reads'].shape[1] <= 2);
});

t.test('one token over and over, whose keys are all alike, is scored as it is decoded', async (t) => {
  const policy = await openPolicy(MODEL);
  let prompt = promptOf([9]);
  for (let length = 1; length < 130; length++) {
    prompt = promptOf([...prompt.tokens, 9]);
    await policy.generate([{ prompt, random: new Random(0), continues: true }], { ...SAMPLING, maxNewTokens: 1 });
  }
  prompt = promptOf([...prompt.tokens, 9]);
  const [{ tokens, logprobs }] = await policy.generate([{ prompt, random: new Random(0) }], SAMPLING);
  t.equal(policy.tokens.computed, prompt.tokens.length + tokens.length - 1, 'a token at a time');
  agree(t, logprobs, (await policy.logprobs([{ prompt, reply: tokens }], 'current', ALONE))[0], 'log-probabilities');
});

/** Three turns. `next` makes an episode's prompt from the last one and its reply. */
async function play(policy, openings, next, settings) {
  const turns = [];
  let prompts = openings;
  for (const turn of range(3)) {
    const requests = prompts.map((prompt, at) => ({ prompt, random: new Random(turn, at), continues: true }));
    const replies = await policy.generate(requests, { ...SAMPLING, ...settings });
    turns.push(...replies.map(({ tokens, logprobs }, at) => ({ prompt: prompts[at], reply: tokens, logprobs })));
    prompts = prompts.map((prompt, at) => ({ ...prompt, tokens: next(prompt.tokens, replies[at].tokens, at) }));
  }
  return turns;
}

const growing = (prompt, reply, at) => [...prompt, ...reply, 20 + (at % 20), 30];
/** Episodes that go on, repeat their prompt, lose the end of a reply, or go on from a reply's last token but one. */
const rewritten = (prompt, reply, at) =>
  [growing(prompt, reply, at), prompt, [...prompt, ...reply.slice(0, 2), 8], [...prompt, ...reply.slice(0, -1)]][at % 4];

const random = new Random('openings');
const system = text(random, 70);
const groups = range(8).map((group) => [...(group % 4 === 0 ? [] : system), ...text(random, 1 + 3 * group)]);
const OPENINGS = [...groups, system, system.slice(0, 64)].flatMap((tokens) => range(3).map(() => promptOf(tokens)));

for (const [what, next, settings, limits] of [
  ['prompts that grow', growing],
  ['prompts that are rewritten', rewritten],
  ['replies that are all alike', rewritten, { topK: 1 }],
  ['batches that split the groups', rewritten, { batchSize: 4 }],
  ['room for few states', growing, {}, { cachedStates: 9 }],
  ['room for few tokens', rewritten, {}, { cachedTokens: 500 }],
]) {
  t.test(`the cache, with ${what}, gives the log-probabilities of each sequence alone`, async (t) => {
    const policy = await openPolicy(MODEL, { limits });
    const turns = await play(policy, OPENINGS, next, settings);
    agree(t, joined(turns.map(({ logprobs }) => logprobs)), joined(await policy.logprobs(turns, 'current', ALONE)), 'log-probabilities');
  });
}

t.test('episodes with images whose prompts only grow compute each token once', async (t) => {
  const policy = await openPolicy(goldenPath('qwen3.5'));
  const { prompts } = await golden.goldenCases('qwen3.5', policy.chat);
  const turns = await play(policy, [prompts[0], prompts[0], prompts[4]], growing, { maxNewTokens: 12 });
  const tree = new PrefixTree({ merge: 2 });
  for (const { prompt, reply } of turns) tree.add({ ...prompt, tokens: [...prompt.tokens, ...reply.slice(0, -1)] });
  t.ok(policy.tokens.computed <= tree.nodes().length + 2, 'but for replies that start alike');
  agree(t, joined(turns.map(({ logprobs }) => logprobs)), joined(await policy.logprobs(turns, 'current', ALONE)), 'log-probabilities');
});

t.test('the states of episodes that have ended are lent again', async (t) => {
  const parts = await golden.policyParts(MODEL);
  const [sizes, grow] = [[], parts.backend.grow.bind(parts.backend)];
  parts.backend.grow = (names, rows) => (names[0].startsWith('cache:state') && sizes.push(rows), grow(names, rows));
  await play(await openPolicy(MODEL, parts), OPENINGS, rewritten);
  t.ok(Math.max(...sizes) > OPENINGS.length && Math.max(...sizes) <= 2 * OPENINGS.length + 2, sizes.join());
});
