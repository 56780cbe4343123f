import t from 'tap';
import { encodedImages } from '#core/model/policy/image-encoder.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { agree } from '../../../support/agree.js';
import { ADAMW } from '../../../support/emitted.js';
import { goldenCases, goldenPath, greedy, joined, openPolicy, requestsFor } from '../../../support/golden.js';

const PASS = { temperature: 1, microBatchSize: 2 };
const adapting = (...targetModules) => ({ lora: { adapter: { rank: 2, alpha: 4, targetModules } }, optimizer: { ...ADAMW, lr: 0.1 } });

class Counting extends Runtime {
  towerRuns = 0;

  run(calls) {
    this.towerRuns += calls.filter(({ feeds }) => feeds?.['image:pixels']).length;
    return super.run(calls);
  }
}

/** Two steps. Gives the log-probabilities of the last replies, as sampled and as scored. */
async function train(parts) {
  const backend = new Counting({ threads: 1 });
  const policy = await openPolicy(goldenPath('idefics3'), { ...parts, backend });
  const { prompts, sequences } = await goldenCases('idefics3', policy.chat);
  for (let step = 0; step < 2; step++) {
    await policy.generate(requestsFor(prompts), greedy(3));
    await policy.accumulate(sequences, PASS);
    await policy.update({ lrFactor: 1, maxGradNorm: 0 });
  }
  const replies = await policy.generate(requestsFor(prompts), greedy(3));
  const scored = await policy.logprobs(replies.map(({ tokens }, at) => ({ prompt: prompts[at], reply: tokens })), 'current', PASS);
  const distinct = new Set(prompts.flatMap(({ images }) => images.map(({ patches }) => patches.hash))).size;
  return { towerRuns: backend.towerRuns, distinct, sampled: joined(replies.map(({ logprobs }) => logprobs)), scored: joined(scored) };
}

t.test('a frozen tower encodes each distinct image once, also for a later stage', async (t) => {
  const parts = { ...adapting('down_proj'), encodedImages: encodedImages() };
  const [first, second] = [await train(parts), await train(parts)];
  t.ok(first.distinct > 1);
  t.strictSame([first.towerRuns, second.towerRuns], [first.distinct, 0]);
  t.strictSame(second.scored, first.scored);
});

t.test('a tower that trains is run again with its new weights', async (t) => {
  const { towerRuns, distinct, sampled, scored } = await train(adapting('fc1', 'down_proj'));
  t.ok(towerRuns > distinct);
  agree(t, sampled, scored, 'the sampler and the trainer');
});
