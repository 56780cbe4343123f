import t from 'tap';
import { Random } from '#core/base/random.js';
import { agree } from '../../../support/agree.js';
import { ADAMW } from '../../../support/emitted.js';
import { goldenCases, goldenPath, joined, openPolicy } from '../../../support/golden.js';

const SAMPLING = { maxNewTokens: 5, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
const TURNS = 4;

/** Each turn's prompt is the last one, its reply, and three tokens of the episode's own. */
async function play(policy, openings, continues) {
  const before = policy.tokens.computed;
  let prompts = openings;
  const replies = [];
  for (let turn = 0; turn < TURNS; turn++) {
    const requests = prompts.map((prompt, at) => ({ prompt, random: new Random(turn, at), continues }));
    replies.push(await policy.generate(requests, SAMPLING));
    if (turn === TURNS - 1) break;
    prompts = prompts.map((prompt, at) => ({ ...prompt, tokens: [...prompt.tokens, ...replies[turn][at].tokens, 20 + at, 30, 31] }));
  }
  return {
    tokens: replies.flat().map(({ tokens }) => tokens),
    logprobs: joined(replies.flat().map(({ logprobs }) => logprobs)),
    computed: policy.tokens.computed - before,
    // A reply's last token never enters the model.
    lengths: prompts.map(({ tokens }, at) => tokens.length + replies.at(-1)[at].tokens.length - 1),
  };
}

for (const name of ['qwen3', 'qwen3-vl']) {
  t.test(`${name}: an episode whose prompt only grows computes each token once`, async (t) => {
    const policy = await openPolicy(goldenPath(name));
    const { prompts } = await goldenCases(name, policy.chat);
    const longest = [prompts.toSorted((a, b) => b.tokens.length - a.tokens.length)[0]];
    const [afresh, cached] = [await play(policy, longest, false), await play(policy, longest, true)];
    t.equal(cached.computed, cached.lengths[0]);
    t.ok(afresh.computed > 2 * cached.computed);
    t.strictSame(cached.tokens, afresh.tokens);
    agree(t, cached.logprobs, afresh.logprobs, 'log-probabilities');
  });
}

t.test('a cache too small for all the episodes computes more, and changes no reply', async (t) => {
  const played = [];
  for (const cachedTokens of [Infinity, 150, 1]) {
    const policy = await openPolicy(goldenPath('qwen3'), { limits: { cachedTokens } });
    const openings = [10, 11, 12, 13].map((token) => ({ tokens: new Array(30).fill(token), images: [] }));
    played.push(await play(policy, openings, true));
  }
  const [ample, ...tight] = played;
  t.equal(ample.computed, ample.lengths.reduce((sum, length) => sum + length));
  t.ok(ample.computed < tight[0].computed && tight[0].computed < tight[1].computed, played.map(({ computed }) => computed).join(' < '));
  for (const { tokens, logprobs } of tight) {
    t.strictSame(tokens, ample.tokens);
    agree(t, logprobs, ample.logprobs, 'log-probabilities');
  }
});

t.test('nothing that old weights computed is read after an update', async (t) => {
  const policy = await openPolicy(goldenPath('qwen3'), { optimizer: { ...ADAMW, lr: 0.1 } });
  const { prompts: [prompt], sequences } = await goldenCases('qwen3', policy.chat);
  const pass = { temperature: 1, microBatchSize: 8 };
  const sample = async (tokens) =>
    (await policy.generate([{ prompt: { ...prompt, tokens }, random: new Random(1), continues: true }], SAMPLING))[0];
  await policy.accumulate(sequences, pass);
  const first = await sample(prompt.tokens);
  await policy.update({ lrFactor: 1, maxGradNorm: 0 });
  const tokens = [...prompt.tokens, ...first.tokens];
  const second = await sample(tokens);
  const [scores] = await policy.logprobs([{ prompt: { ...prompt, tokens }, reply: second.tokens }], 'current', pass);
  agree(t, second.logprobs, scores, 'scores');
});

t.test('episodes that take turns in calls of their own keep their tokens in the cache, until they are over', async (t) => {
  const policy = await openPolicy(goldenPath('qwen3'));
  const episodes = [11, 12].map((first) => ({ tokens: [first, 5, 6, 7], isOver: false }));
  for (const episode of episodes) episode.asks = () => episode.isOver;
  const turn = async (episode) => {
    const [before, prompt] = [policy.tokens.computed, { tokens: episode.tokens, images: [] }];
    const request = { prompt, random: new Random(0), continues: true, isOver: episode.asks };
    const [reply] = await policy.generate([request], { ...SAMPLING, maxNewTokens: 1 });
    const computed = policy.tokens.computed - before;
    episode.tokens = [...episode.tokens, ...reply.tokens, 9];
    return computed;
  };
  const [a, b] = episodes;
  t.same([await turn(a), await turn(b), await turn(a), await turn(b)], [4, 4, 2, 2]);
  a.isOver = true;
  t.same([await turn(b), await turn(a)], [2, 8]);
});
