// Checkpoints with scaled rotary positions, and with heads that config.json misdescribes. Expected values: test/oracle/configs.py.
import { join } from 'node:path';
import merge from 'lodash/merge.js';
import t from 'tap';
import { writeMerged } from '#core/model/lora/merge.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { agree } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';
import { planFor } from '../../../support/memory-plan.js';

const { ids, rope, heads } = golden.readJson(golden.goldenPath('configs.json'));
const EMBEDDINGS = 'model.embed_tokens.weight';

function folderOf(t, { checkpoint, config, head }) {
  const dir = golden.copyCheckpoint(t, checkpoint, (own) => merge(own, config));
  if (!head) return dir;
  const tensors = golden.readTensors(join(dir, 'model.safetensors'));
  const { shape, data } = tensors.get(EMBEDDINGS);
  tensors.set('lm_head.weight', { shape, data: { other: data.map((value) => -value), nearly: data.with(-1, 1) }[head] ?? data });
  if (head === 'alone') tensors.delete(EMBEDDINGS);
  writeTensors(join(dir, 'model.safetensors'), tensors);
  return dir;
}

async function checkScores(t, policy, logits, what) {
  const sequences = logits.map((_, token) => ({ prompt: { tokens: ids, images: [] }, reply: [token] }));
  const scores = await policy.logprobs(sequences, 'current', { temperature: 1, microBatchSize: sequences.length });
  agree(t, golden.joined(scores), golden.logSoftmax(logits, 1), what, 1e-5);
}

t.test("scaled rotary positions give transformers' log-probabilities", async (t) => {
  for (const [name, one] of Object.entries(rope)) await checkScores(t, await golden.openPolicy(folderOf(t, one)), one.logits, name);
});

t.test('YaRN extends the context by its factor', async (t) => {
  const lengthOf = async (name) => (await golden.policyParts(folderOf(t, rope[name]))).architecture.contextLength;
  t.strictSame([await lengthOf('rope_scaling'), await lengthOf('the original length at the top')], [4 * 128, 256]);
});

for (const [name, one] of Object.entries(heads)) {
  t.test(`${name} is read and saved as transformers reads it`, async (t) => {
    const policy = await golden.openPolicy(folderOf(t, one));
    await checkScores(t, policy, one.logits, 'log-probabilities');
    const saved = golden.temporaryFolder(t);
    await policy.save(saved);
    t.equal(golden.readJson(saved, 'config.json').tie_word_embeddings, one.tied);
    t.equal(golden.readTensors(join(saved, 'model.safetensors')).has('lm_head.weight'), !one.tied);
  });
}

for (const name of ['another head', 'a head and no embeddings']) {
  t.test(`${name} is kept when an adapter is merged`, async (t) => {
    const lora = { adapter: { rank: 2, alpha: 2, targetModules: ['q_proj'] } };
    const parts = await golden.policyParts(folderOf(t, heads[name]), { lora });
    const [adapterDir, merged] = [golden.temporaryFolder(t), golden.temporaryFolder(t)];
    await (await loadPolicy(parts)).save(adapterDir);
    await writeMerged(merged, { ...parts, adapterDir, dtype: 'float32' });
    await checkScores(t, await golden.openPolicy(merged), heads[name].logits, 'log-probabilities');
    t.equal(golden.readJson(merged, 'config.json').tie_word_embeddings, heads[name].tied);
  });
}

t.test('the memory plan counts a head that stays apart', async (t) => {
  const bytesOf = async (name) => (await planFor(folderOf(t, heads[name]), [], { device: 'cpu', host: 8e9 }, 'text')).bytes.host;
  t.equal(await bytesOf('another head'), await bytesOf('an equal head, not tied'));
});
