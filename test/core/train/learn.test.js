import t from 'tap';
import { planBatch, samplesOf, splitIntoUpdates } from '#core/train/batch.js';
import { learn } from '#core/train/learn.js';
import { configOf, fakePolicy, rolloutObjective, taskOf } from '../../support/fake-trainer.js';

/** An episode whose replies have these tokens. */
function episodeOf(...replies) {
  return { turns: replies.map((tokens) => ({ prompt: { tokens: [9], images: [] }, reply: { tokens, logprobs: tokens.map(() => -1) } })) };
}

/** The loss of each update, taking each token's id for its loss. */
function losses(episodes, keys) {
  const config = configOf(keys);
  const sum = ({ turns, weight }) => turns.flatMap((turn) => turn.reply.tokens).reduce((total, loss) => total + weight * loss, 0);
  const updates = splitIntoUpdates(samplesOf(episodes, episodes.map(() => 1), config), config);
  return updates.map((samples) => Number(samples.reduce((total, sample) => total + sum(sample), 0).toFixed(9)));
}

async function learnFrom(episodes, advantages, keys, objective = {}) {
  const policy = fakePolicy();
  const learner = { config: configOf(keys), policy, objective: { ...rolloutObjective, ...objective } };
  const learned = await learn(learner, episodes, advantages, 1);
  return { ...learned, calls: policy.calls };
}

t.test("token losses [4] and [1, 2, 3] aggregate as in verl's agg_loss and TRL's dr_grpo", async (t) => {
  const expected = { 'token-mean': 2.5, 'seq-mean-token-mean': 3, 'seq-mean-token-sum': 5, 'constant-normalized': 1 };
  for (const [aggregation, loss] of Object.entries(expected)) {
    const keys = (sample_unit) => ({ loss: { aggregation, sample_unit }, policy: { generation: { max_new_tokens: 5 } } });
    t.same(losses([episodeOf([4], [1, 2, 3])], keys('turn')), [loss], `${aggregation} over turns`);
    t.same(losses([episodeOf([4]), episodeOf([1], [2, 3])], keys('episode')), [loss], `${aggregation} over episodes`);
  }
});

t.test('normalize_over chooses which samples are counted', async (t) => {
  const episodes = [episodeOf([4], [1, 2, 3], [6])];
  const policy = { train_global_batch_size: 2 };
  const keys = (normalize_over) => ({ loss: { aggregation: 'seq-mean-token-mean', normalize_over }, policy });
  t.same(losses(episodes, keys('update')), [(4 + 2) / 2, 6 / 1]);
  t.same(losses(episodes, keys('rollout')), [(4 + 2) / 3, 6 / 3]);
});

t.test('the plan gives the range of samples and updates', async (t) => {
  const tasks = [taskOf('a'), taskOf('b', 1, { maxSteps: 10 })];
  const keys = { grpo: { num_prompts_per_step: 12, num_passes: 2 }, policy: { train_global_batch_size: 96 } };
  t.same(planBatch(configOf(keys), tasks, 8), { episodes: 96, samples: [96, 960], updates: [2, 20] });
  t.same(planBatch(configOf({ loss: { sample_unit: 'episode' } }), tasks, 8), { episodes: 64, samples: [64, 64], updates: [1, 1] });
});

t.test('one update needs no extra pass', async (t) => {
  const keys = { policy: { generation: { temperature: 0.7 } } };
  const { calls, logprobGap } = await learnFrom([episodeOf([1]), episodeOf([2])], [1, -1], keys);
  t.same(calls.logprobs, []);
  t.same(calls.accumulate[0].sequences.map((sequence) => sequence.oldLogprobs), [undefined, undefined]);
  t.equal(calls.accumulate[0].settings.temperature, 0.7);
  t.equal(logprobGap, 0.25);
});

t.test('with several updates, all old log-probabilities are those of the weights that sampled', async (t) => {
  const keys = { grpo: { num_passes: 2 }, policy: { train_global_batch_size: 1 } };
  const { calls, updates } = await learnFrom([episodeOf([1]), episodeOf([2])], [1, -1], keys, { usesReference: true });
  const seen = calls.accumulate.map(({ sequences: [{ reply, oldLogprobs, refLogprobs }] }) => [reply[0], oldLogprobs?.[0], refLogprobs[0]]);
  t.strictSame(seen, [[1, undefined, -2], [2, -1.25, -2], [1, -1.25, -2], [2, -1.25, -2]]);
  t.equal(updates.length, 4);
});

t.test('a sample with no gradient is counted, and not computed', async (t) => {
  const episodes = [episodeOf([1]), episodeOf([2, 3, 4])];
  const lean = await learnFrom(episodes, [1, 0]);
  t.same(lean.calls.accumulate[0].sequences.map(({ reply, weight }) => [reply, weight]), [[[1], 1 / 4]]);
  t.match(lean, { samples: 2, computedSamples: 1, metrics: { clip_fraction: 1 / 4 } });
  t.equal((await learnFrom(episodes, [1, 0], {}, { learnsAtZeroAdvantage: true })).computedSamples, 2, 'unless it has one after all');

  const idle = await learnFrom(episodes, [0, 0]);
  t.same([idle.calls.accumulate.length, idle.calls.update.length, idle.logprobGap], [0, 1, null]);
});

t.test('demonstrations are scored at temperature 1, with no old log-probabilities', async (t) => {
  const keys = { policy: { train_global_batch_size: 1, generation: { temperature: 0.7 } } };
  const { calls } = await learnFrom([episodeOf([1], [2])], [1], keys, { learnsFrom: 'demonstrations' });
  t.same([calls.logprobs, calls.accumulate.map((call) => call.settings.temperature)], [[], [1, 1]]);
});
