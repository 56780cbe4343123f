// SmolVLM's published weights against transformers and PEFT in float32. The expected values come from test/oracle/smolvlm.py.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { decodeImage } from '#core/model/images/image.js';
import { withImageOverrides } from '#core/model/images/processors.js';
import { readAdapter } from '#core/model/lora/peft.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { agree, agreeByName } from '../support/agree.js';
import * as golden from '../support/golden.js';
import { logitsOf } from '../support/logits.js';
import { digestOf } from '../support/picture.js';

t.setTimeout(600_000);

const path = (...parts) => golden.goldenPath('smolvlm', ...parts);
const { model, temperature, entropyCoef, loss, trained, chats } = golden.readJson(path('cases.json'));
const files = await openModel(model);
const chatWith = async (kwargs) => loadChatFormat(await withImageOverrides(files, kwargs));

async function withImages(messages) {
  const read = async (part) =>
    part.image ? { ...part, image: await decodeImage(readFileSync(golden.goldenPath('phone', part.image))) } : part;
  const each = async ({ role, content }) => ({ role, content: Array.isArray(content) ? await Promise.all(content.map(read)) : content });
  return Promise.all(messages.map(each));
}

t.test('token ids and pixels', { timeout: 120_000 }, async (t) => {
  for (const { kwargs, messages, ids, sha256 } of chats) {
    const [chat, given] = [await chatWith(kwargs), await withImages(messages)];
    const { tokens, images } = await chat.prompt(given);
    const name = `${messages.length} messages, ${images.length} tiles`;
    t.strictSame([tokens, images.length > 0 ? digestOf(images.map(({ patches }) => patches)) : null], [ids, sha256], name);
    if (given[1]?.role !== 'assistant') continue;
    const sampled = given.with(1, { ...given[1], tokens: chat.reply(given[1].content) });
    t.strictSame((await chat.prompt(sampled)).tokens, ids, `${name}, with the reply as ids`);
  }
});

t.test('logits and LoRA gradients', { timeout: 480_000 }, async (t) => {
  const saved = readAdapter(path('adapter'));
  const lora = { adapter: { rank: saved.rank, alpha: saved.alpha, targetModules: [], restoreFrom: saved.dir } };
  const [chat, objective] = [await chatWith(trained.kwargs), golden.goldenObjective(entropyCoef)];
  const parts = await golden.policyParts(model, { lora, chat, objective, backend: new Runtime({ threads: 0 }) });
  const policy = await loadPolicy(parts);
  const sequence = { ...trained.sequence, prompt: await policy.chat.prompt(await withImages(trained.messages)) };
  const expected = golden.readTensors(path('expected.safetensors'));

  const first = { ...sequence, reply: sequence.reply.slice(0, 1) };
  agree(t, await logitsOf(parts, [first], saved), expected.get('logits').data, 'the logits after the prompt');
  const result = await policy.accumulate([sequence], { temperature, microBatchSize: 1 });
  agree(t, result.sequences[0].logprobs, expected.get('logprobs').data, "the reply's log-probabilities");
  agree(t, [result.loss], [loss], 'loss');
  const { gradient } = await golden.takeGradient(t, policy);
  agreeByName(t, gradient, golden.readTensors(path('expected.safetensors'), 'gradient/'), 'gradient');
});
