// A step with every short cut, against the same step with none: one sample at a time, and a forward pass for everything.
import range from 'lodash/range.js';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { learn } from '#core/train/learn.js';
import { agree, agreeByName } from '../../support/agree.js';
import { configOf } from '../../support/fake-trainer.js';
import * as golden from '../../support/golden.js';

const { goldenPath, openPolicy } = golden;
const lora = { adapter: { rank: 2, alpha: 4, targetModules: ['q_proj', 'up_proj', 'qkv'] } };
const pass = { temperature: 1, microBatchSize: 1 };

/** The ratio to the old policy times the advantage, and with `kl` a pull towards the reference. */
const objectiveOf = (kl) => ({
  learnsFrom: 'rollouts',
  usesReference: kl > 0,
  learnsAtZeroAdvantage: kl > 0,
  loss: ({ logprobs, oldLogprobs, refLogprobs, advantage }) => {
    const surrogate = logprobs.sub(oldLogprobs).exp().mul(advantage).neg();
    return { loss: kl > 0 ? surrogate.add(logprobs.sub(refLogprobs).square().mul(kl)) : surrogate, metrics: {} };
  },
});

/** Gradient descent, which keeps the gradient where `takeGradient` looks. */
const optimizer = {
  lr: 0.5,
  state: ['recorded'],
  update: ({ weight, gradient, lr }) => ({ weight: weight.sub(gradient.mul(lr)), state: { recorded: gradient } }),
};

/** Groups of three episodes of three turns. Each turn's prompt repeats the history, and a group's first prompt has images. */
function episodesOf(prompts) {
  const random = new Random('episodes');
  const tokens = (count) => range(count).map(() => 10 + random.int(30));
  return prompts.flatMap((first, group) =>
    range(3).map(() => {
      let history = first.tokens;
      const turns = range(3).map(() => {
        const turn = { prompt: { ...first, tokens: history }, reply: { tokens: tokens(2 + random.int(3)), logprobs: [] } };
        history = [...history, ...turn.reply.tokens, ...tokens(2)];
        return turn;
      });
      return { group, turns };
    }),
  );
}

for (const kl of [0, 0.3]) {
  t.test(`the short cuts give the plain gradient, with a KL term of ${kl}`, async (t) => {
    const objective = objectiveOf(kl);
    const [fast, plain] = await Promise.all([0, 1].map(() => openPolicy(goldenPath('qwen3-vl'), { lora, objective, optimizer })));
    const { prompts, sequences } = await golden.goldenCases('qwen3-vl', fast.chat);
    // So that the adapter is no longer the reference.
    for (const policy of [fast, plain]) {
      await policy.accumulate(sequences.slice(0, 1), pass);
      await policy.update({ lrFactor: 1, maxGradNorm: 1 });
    }
    const episodes = episodesOf(prompts.filter(({ images }) => images.length > 0).slice(0, 2));
    const advantages = [1, 0, -1, 0.5, -0.5, 0];

    const before = { ...fast.tokens };
    const config = configOf({ policy: { train_micro_batch_size: 100, max_grad_norm: 0 }, loss: { aggregation: 'token-mean' } });
    const { updates, samples, computedSamples } = await learn({ config, policy: fast, objective }, episodes, advantages, 1);
    const [requested, computed] = ['requested', 'computed'].map((key) => fast.tokens[key] - before[key]);
    t.ok(computed < requested / 3, 'prefixes were shared');
    t.equal(computedSamples < samples, kl === 0, 'samples with no gradient were left out');

    const rows = episodes.flatMap(({ turns }, at) => turns.map(({ prompt, reply }) => ({ prompt, reply: reply.tokens, at })));
    const base = await openPolicy(goldenPath('qwen3-vl'));
    const [old, reference] = [await plain.logprobs(rows, 'current', pass), await base.logprobs(rows, 'current', pass)];
    const weight = 1 / rows.flatMap(({ reply }) => reply).length;
    const full = rows.map((row, i) => ({ ...row, weight, advantage: advantages[row.at], oldLogprobs: old[i], refLogprobs: reference[i] }));
    const { loss } = await plain.accumulate(full, pass);
    agree(t, [updates[0].loss], [loss], 'loss');
    const found = await golden.savedTensors(t, fast, 'optimizer.safetensors', 'recorded:');
    agreeByName(t, found, (await golden.takeGradient(t, plain)).gradient, 'gradient');
  });
}

t.test('a micro-batch ends between groups, if its size would cut one', async (t) => {
  const policy = await openPolicy(goldenPath('qwen2'));
  const prompts = range(3).map((group) => ({ tokens: Array(70).fill(10 + group), images: [] }));
  const sequences = prompts.flatMap((prompt) => range(4).map((rollout) => ({ prompt, reply: [20 + rollout] })));
  await policy.logprobs(sequences, 'current', { temperature: 1, microBatchSize: 6 });
  t.equal(policy.tokens.computed, 3 * 70);
});

/** Counts the passes, and keeps the most that any was fed and the most pages that the cache has had. */
class Meter extends Runtime {
  seen = { passes: 0, fed: 0, cached: 0 };

  run(calls) {
    for (const { feeds = {} } of calls) {
      this.seen.passes++;
      this.seen.fed = Math.max(this.seen.fed, Object.values(feeds).reduce((bytes, { data }) => bytes + data.byteLength, 0));
      this.seen.cached = Math.max(this.seen.cached, this.held.get('cache:keys.0')?.shape[0] ?? 0);
    }
    return super.run(calls);
  }
}

t.test('ten times the rollouts are ten times the passes, and none is larger', async (t) => {
  const measure = async (groups) => {
    const backend = new Meter({ threads: 1 });
    const policy = await openPolicy(goldenPath('qwen2'), { backend });
    policy.chat.endTokens.clear();
    const prompts = range(groups).flatMap((group) => Array(4).fill({ tokens: [10 + group, ...range(10, 30)], images: [] }));
    await policy.generate(golden.requestsFor(prompts), { ...golden.greedy(5), batchSize: 8 });
    const sequences = prompts.map((prompt, at) => ({ prompt, reply: [10 + (at % 4), 11, 12], weight: 1, advantage: 1 }));
    await policy.accumulate(sequences, { temperature: 1, microBatchSize: 4 });
    return { ...backend.seen, tokens: policy.tokens.computed };
  };
  const once = await measure(2);
  t.strictSame(await measure(20), { ...once, passes: 10 * once.passes, tokens: 10 * once.tokens });
});
