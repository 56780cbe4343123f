import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { writeTensors } from '#core/tensor/safetensors.js';
import adamw from '#plugins/optimizer/adamw.js';
import { goldenCases, goldenPath, joined, openPolicy, temporaryFolder } from '../../../support/golden.js';

const optimizer = adamw.create({ lr: 0.01, betas: [0.9, 0.999], eps: 1e-8, weight_decay: 0.01 });
const pass = { temperature: 1, microBatchSize: 8 };
const adapter = { rank: 2, alpha: 4, targetModules: ['q_proj', 'down_proj'] };
const model = goldenPath('llama-tied');

async function step(policy) {
  const { sequences } = await goldenCases('llama-tied', policy.chat);
  await policy.accumulate(sequences, pass);
  await policy.update({ lrFactor: 1, maxGradNorm: 1 });
  const scores = async (weights) => joined(await policy.logprobs(sequences, weights, pass));
  return { current: await scores('current'), reference: await scores('reference') };
}

for (const [lora, dtype] of [[{}, 'bfloat16'], [{ adapter }, 'float32']]) {
  t.test(`a resumed policy equals an unbroken one: ${lora.adapter ? 'LoRA' : 'all weights'}, saved as ${dtype}`, async (t) => {
    const dir = temporaryFolder(t);
    const unbroken = await openPolicy(model, { lora, optimizer });
    await step(unbroken);
    await unbroken.save(dir, { dtype });
    const expected = await step(unbroken);
    t.notSame(expected.current, expected.reference);
    t.strictSame(await step(await openPolicy(model, { lora, optimizer, resumeDir: dir })), expected);
  });
}

t.test('a new stage can go on with the optimizer state alone', async (t) => {
  const dir = temporaryFolder(t);
  const first = await openPolicy(model, { optimizer });
  const start = await step(first);
  await first.save(dir);
  const { current } = await step(first);
  t.strictSame(await step(await openPolicy(dir, { optimizer, optimizerDir: dir })), { current, reference: start.current });
  t.notSame((await step(await openPolicy(dir, { optimizer }))).current, current);

  await t.rejects(openPolicy(dir, { lora: { adapter }, optimizer, optimizerDir: dir }), { exitCode: 2, message: /lacks .* exp_avg/ });
  const file = join(dir, 'optimizer.safetensors');
  writeTensors(file, new Map(), { metadata: { optimizer_format: '2', step: '1' } });
  await t.rejects(openPolicy(dir, { optimizer, optimizerDir: dir }), { exitCode: 2, message: /has the format 2/ });
  rmSync(file);
  await t.rejects(openPolicy(dir, { optimizer, resumeDir: dir }), { exitCode: 2, message: /optimizer.safetensors/ });
});
