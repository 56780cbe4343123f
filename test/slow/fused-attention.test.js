// All of fused attention but the kernels' own code, which test/long/kernels.test.js and `npm run test:gpu` check.
import t from 'tap';
import { fusedAttentionFault } from '#core/tensor/backend/kernel-check.js';
import { agree, agreeByName } from '../support/agree.js';
import { EmulatingRuntime } from '../support/emulated-kernels.js';
import * as golden from '../support/golden.js';

const { goldenPath, joined } = golden;
t.setTimeout(300_000);

for (const [name, memory] of [['llama3', {}], ['qwen2.5-vl', { recompute: true, nested: true }]]) {
  t.test(`${name}: PyTorch's gradient`, { timeout: 300_000 }, async (t) => {
    const { entropyCoef, temperature } = golden.readJson(goldenPath(name, 'expected', 'cases.json'));
    const [backend, objective] = [new EmulatingRuntime(), golden.goldenObjective(entropyCoef)];
    const policy = await golden.openPolicy(goldenPath(name), { backend, objective, memory: { ...memory, fusedAttention: true } });
    const { sequences } = await golden.goldenCases(name, policy.chat);
    const pass = { temperature, microBatchSize: sequences.length };
    await policy.accumulate(sequences, pass);
    const expected = golden.readTensors(goldenPath(name, 'expected', 'full.safetensors'), 'gradient/');
    agreeByName(t, (await golden.takeGradient(t, policy)).gradient, expected, 'gradient', 0.05);
    t.ok(backend.launches > 0);
  });
}

t.test('decoding reads the cache, and no page before it is written', async (t) => {
  const stock = await golden.openPolicy(goldenPath('llama3'));
  const parts = { backend: new EmulatingRuntime(), precision: { half: 'bfloat16' }, memory: { fusedAttention: true } };
  const { prompts } = await golden.goldenCases('llama3', stock.chat);
  const settings = { ...golden.greedy(6), temperature: 1 };
  const replies = await (await golden.openPolicy(goldenPath('llama3'), parts)).generate(golden.requestsFor(prompts), settings);
  const sequences = prompts.map((prompt, at) => ({ prompt, reply: replies[at].tokens }));
  const expected = await stock.logprobs(sequences, 'current', { temperature: 1, microBatchSize: 8 });
  agree(t, joined(replies.map(({ logprobs }) => logprobs)), joined(expected), 'log-probabilities', 0.03);
});

t.test('the trial on a device', { timeout: 300_000 }, async (t) => {
  const small = [{ size: 16, keyHeads: 2, tokens: 20 }];
  t.equal(await fusedAttentionFault(new EmulatingRuntime(), small), undefined, 'passes right kernels');
  const mixesUp = new EmulatingRuntime((args) => (args.DK ? { ...args, DK: args.DV, DV: args.DK } : args));
  t.match(await fusedAttentionFault(mixesUp, small), /^its keys' gradient differs from the stock operators' by \d+%$/);
  const fails = new EmulatingRuntime(() => {
    throw new Error('no kernel image');
  });
  await t.rejects(fusedAttentionFault(fails, small), /no kernel image/);
});
