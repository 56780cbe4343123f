import { join } from 'node:path';
import t from 'tap';
import { combine } from '#core/model/policy/data-parallel.js';
import { BackendProcess } from '#core/tensor/backend/process.js';
import { agree, agreeByName } from '../../../support/agree.js';
import { ADAMW } from '../../../support/emitted.js';
import {
  goldenCases, goldenPath, joined, openPolicy, readTensors, requestsFor, savedTensors, temporaryFolder,
} from '../../../support/golden.js';

const model = goldenPath('qwen2');
const pass = { temperature: 1, microBatchSize: 2 };
const sampling = { maxNewTokens: 6, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
const optimizer = {
  lr: 0.01,
  state: ['seen'],
  update: ({ weight, gradient, lr }) => ({ weight: weight.sub(gradient.mul(lr)), state: { seen: gradient } }),
};

/** Sampling and two updates, so that the second gradient depends on the weights that the first gave. */
async function train(t, policy) {
  const { prompts, sequences } = await goldenCases('qwen2', policy.chat);
  const results = [];
  for (let step = 0; step < 2; step++) {
    const replies = await policy.generate(requestsFor(prompts), sampling);
    const { loss, sequences: scored } = await policy.accumulate(sequences, pass);
    await policy.update({ lrFactor: 1, maxGradNorm: 0 });
    const gradient = joined([...(await savedTensors(t, policy, 'optimizer.safetensors', 'seen:')).values()].map(({ data }) => data));
    const scores = [...scored.map(({ logprobs }) => logprobs), ...(await policy.logprobs(sequences, 'reference', pass))];
    results.push({ tokens: replies.map(({ tokens }) => tokens), loss, gradient, scores: joined(scores) });
  }
  return results;
}

t.test('two worker processes give the replies and the gradient of one', async (t) => {
  const backend = new BackendProcess({ device: 'cpu', threads: 1, workers: 2, timeout: 0 });
  t.teardown(() => backend.dispose());
  await backend.start();
  t.equal(backend.description, 'the CPU, 2 workers');
  const [one, two] = [await openPolicy(model, { optimizer }), await openPolicy(model, { optimizer, backend })];
  const [expected, found] = [await train(t, one), await train(t, two)];
  found.forEach(({ tokens, loss, gradient, scores }, step) => {
    t.strictSame(tokens, expected[step].tokens);
    agree(t, [loss], [expected[step].loss], 'loss');
    agree(t, gradient, expected[step].gradient, 'gradient');
    agree(t, scores, expected[step].scores, 'log-probabilities');
  });
  t.equal(two.tokens.requested, one.tokens.requested);
  t.ok(backend.peers[0].requests > backend.requests / 2, 'the second did its share');
});

t.test('two sharded workers give one worker’s weights, and either goes on from the other’s checkpoint', async (t) => {
  const open = async (workers, parts) => {
    const backend = new BackendProcess({ device: 'cpu', threads: 1, workers, timeout: 0 });
    t.teardown(() => backend.dispose());
    await backend.start();
    const held = [backend, ...backend.peers].map((worker) => t.capture(worker, 'zero', worker.zero));
    const policy = await openPolicy(model, { optimizer: ADAMW, backend, ...parts });
    const moments = held.map((calls) => calls().flatMap(({ args }) => Object.keys(args[0]).filter((name) => name.includes('exp_avg:'))));
    const { sequences } = await goldenCases('qwen2', policy.chat);
    for (let step = 0; step < 2; step++) {
      await policy.accumulate(sequences, pass);
      await policy.update({ lrFactor: 1, maxGradNorm: 1 });
    }
    const dir = temporaryFolder(t);
    await policy.save(dir);
    return { dir, moments, weights: readTensors(join(dir, 'model.safetensors')), state: readTensors(join(dir, 'optimizer.safetensors')) };
  };
  const [one, two] = [await open(1), await open(2)];
  t.ok(two.moments.every(({ length }) => length > 0));
  t.strictSame(two.moments.flat().sort(), one.moments[0].sort(), 'each weight has its state on one worker');
  for (const [found, expected] of [[two, one], [await open(2, { resumeDir: one.dir }), await open(1, { resumeDir: two.dir })]]) {
    agreeByName(t, found.weights, expected.weights, 'weights');
    agreeByName(t, found.state, expected.state, 'state');
  }
});

t.test('a file of another kind or another model is refused', async (t) => {
  const file = join(temporaryFolder(t), 'weights.safetensors');
  const { sync } = await openPolicy(model);
  await sync.exportWeights(file);
  await t.rejects(sync.addGradient(file), { exitCode: 2, message: /lacks the tensor gradient:/ });
  await t.rejects((await openPolicy(goldenPath('qwen3'))).sync.loadWeights(file), { exitCode: 2 });
});

t.test('episodes that begin one by one are spread over the workers', async (t) => {
  const counts = [0, 0, 0, 0];
  const { generate } = combine(counts.map((_, at) => ({ generate: async (requests) => requests.map(() => counts[at]++) })));
  for (let episode = 0; episode < 32; episode++) await generate([{ random: {}, continues: true, isOver: () => false }], sampling);
  t.same(counts, [8, 8, 8, 8]);
});
