// Our side of the rows that are no whole step: the product's policy and backend process, without the training loop.
import { readFileSync } from 'node:fs';
import { Random } from '#core/base/random.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { BackendProcess } from '#core/tensor/backend/process.js';
import models from '#plugins/model/index.js';
import { reporter } from './contender.js';

const job = JSON.parse(readFileSync(process.env.BENCH_JOB, 'utf8'));
const files = await openModel(job.model);
const plugin = models.find(({ modelTypes }) => modelTypes.includes(files.config.model_type));
const { architecture } = await plugin.create({}, { modelFiles: files });
const backend = new BackendProcess({ device: 'cpu', threads: job.threads, workers: 1, timeout: 0 });
await backend.start();
const policy = await loadPolicy({
  files,
  architecture,
  backend,
  chat: await loadChatFormat(files),
  seed: 0,
  samplesInIntegers: job.samplesInIntegers,
  lora: { adapter: job.lora },
  optimizer: { lr: 0, state: [], update: ({ weight }) => ({ weight, state: {} }) },
  objective: { loss: ({ logprobs, advantage }) => ({ loss: logprobs.mul(advantage).neg(), metrics: {} }) },
});
// The peer starts from this adapter.
await policy.save(job.adapter);

const promptOf = (tokens) => ({ tokens, images: [] });
const greedy = (maxNewTokens) => ({ maxNewTokens, temperature: 0, topP: 1, topK: 0, stopStrings: [] });

async function gradient() {
  const weight = 1 / job.samples.reduce((total, { reply }) => total + reply.length, 0);
  const sequences = job.samples.map((sample) => ({ ...sample, prompt: promptOf(sample.prompt), weight }));
  const { loss } = await policy.accumulate(sequences, { temperature: 1, microBatchSize: job.microBatch.recipe });
  return { loss, gradNorm: (await policy.update({ lrFactor: 1, maxGradNorm: 0 })).gradNorm };
}

async function decode({ batch, newTokens }) {
  const requests = job.batches[batch].map((tokens) => ({ prompt: promptOf(tokens), random: new Random() }));
  const replies = await policy.generate(requests, greedy(newTokens));
  return { replies: replies.map(({ tokens }) => tokens) };
}

/** Each turn's prompt is the episode so far. */
async function episodes({ turns = job.observations[0].length }) {
  const [histories, randoms] = [job.observations.map(() => []), job.observations.map(() => new Random())];
  for (let turn = 0; turn < turns; turn++) {
    histories.forEach((history, at) => history.push(...job.observations[at][turn]));
    const requests = histories.map((history, at) => ({ prompt: promptOf([...history]), random: randoms[at], continues: turn + 1 < turns }));
    (await policy.generate(requests, greedy(job.newTokens))).forEach(({ tokens }, at) => histories[at].push(...tokens));
  }
  return { histories };
}

const report = reporter();
for (let facts = {}; ; ) facts = await { gradient, decode, episodes }[job.kind](await report(facts));
