// The times of sampling, scoring and a training step, beside those of plain PyTorch on the same GPU. Nothing here is a check.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import range from 'lodash/range.js';
import { Random } from '#core/base/random.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { ADAMW } from '../support/emitted.js';
import { openPolicy, requestsFor } from '../support/golden.js';
import { writeModelFiles, writeRandomWeights } from '../support/published-models.js';

const sizes = (hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, num_key_value_heads, vocab_size) =>
  ({ hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, num_key_value_heads, vocab_size });
/** Qwen2.5-0.5B's sizes, all of whose weights train; and a toy for what is no GPU. */
const REAL = { model: sizes(896, 4864, 24, 14, 2, 151_936), prompts: 4, rollouts: 8, prompt: 512, reply: 64, microBatch: 8 };
const TOY = { model: sizes(64, 128, 2, 4, 2, 512), prompts: 2, rollouts: 2, prompt: 16, reply: 4, microBatch: 2 };

/** Of the second of two runs. */
async function seconds(work) {
  await work();
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

async function ours(machine, backend, dir, work, precision) {
  const half = precision === 'float32' ? undefined : precision;
  const memory = { fusedAttention: machine.fusedAttention && half === 'bfloat16' };
  const policy = await openPolicy(dir, { backend, optimizer: ADAMW, precision: { half }, memory });
  policy.chat.endTokens.clear();
  const random = new Random('timing');
  const tokens = (length) => range(length).map(() => 10 + random.int(work.model.vocab_size - 10));
  const prompts = range(work.prompts).flatMap(() => Array(work.rollouts).fill({ tokens: tokens(work.prompt), images: [] }));
  const sequences = prompts.map((prompt) => ({ prompt, reply: tokens(work.reply), weight: 1 / work.reply, advantage: random.normal() }));
  const pass = { temperature: 1, microBatchSize: work.microBatch };
  const settings = { maxNewTokens: work.reply, temperature: 1, topK: 0, topP: 1, stopStrings: [] };
  return {
    sampling: await seconds(() => policy.generate(requestsFor(prompts), settings)),
    scoring: await seconds(() => policy.logprobs(sequences, 'current', pass)),
    step: await seconds(() => policy.accumulate(sequences, pass).then(() => policy.update({ lrFactor: 1, maxGradNorm: 1 }))),
  };
}

function pytorch(work, precisions, device) {
  const args = [fileURLToPath(new URL('peer.py', import.meta.url)), JSON.stringify({ ...work, precisions, device })];
  try {
    return JSON.parse(execFileSync(interpreter(null), args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] }));
  } catch (error) {
    console.log(`PyTorch did not run (${(error.stderr || error.message).trim().split('\n').at(-1)}); RECIPE_PYTHON names an interpreter`);
    return {};
  }
}

export async function timeBesidePyTorch(machine) {
  const isGpu = !machine.isStandIn && !machine.isSoftware;
  const work = isGpu ? REAL : TOY;
  const dir = writeModelFiles(machine.folder(), { config: { model_type: 'llama', tie_word_embeddings: true, ...work.model } });
  await writeRandomWeights(dir);
  const precisions = ['float32', ...machine.halves];
  const peer = pytorch(work, precisions, isGpu ? 'gpu' : 'cpu');
  console.log(
    `${work.prompts} prompts of ${work.prompt} tokens, ${work.rollouts} replies of ${work.reply} to each; PyTorch on ${peer.device}`,
  );
  const rows = [];
  for (const precision of precisions) {
    for (const [what, time] of Object.entries(await machine.withBackend((backend) => ours(machine, backend, dir, work, precision)))) {
      const theirs = peer[precision]?.[what];
      const shown = (value) => (value ? Number(value.toPrecision(3)) : '');
      rows.push({
        precision,
        what,
        'recipe, s': shown(time),
        'PyTorch, s': shown(theirs),
        'PyTorch ÷ recipe': shown(isGpu && theirs / time),
      });
    }
  }
  console.table(rows);
}
