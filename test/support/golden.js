// Opens the checkpoints of test/oracle/golden, and others, through the product's own loaders and plugins.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Random } from '#core/base/random.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { imageFromRgb } from '#core/model/images/image.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { listTensors, readTensor } from '#core/tensor/safetensors.js';
import models from '#plugins/model/index.js';

export const CHECKPOINTS = ['llama-tied', 'llama3', 'qwen2', 'qwen3', 'qwen3-vl', 'qwen2.5-vl', 'idefics3'];

export const goldenPath = (...parts) => join(fileURLToPath(new URL('../oracle/golden', import.meta.url)), ...parts);

export const readJson = (...parts) => JSON.parse(readFileSync(join(...parts), 'utf8'));

export function editJson(file, edit) {
  const value = readJson(file);
  edit(value);
  writeFileSync(file, JSON.stringify(value));
}

/** The tensors whose names start with `prefix`, without it. */
export function readTensors(file, prefix = '') {
  const wanted = listTensors(file).filter(({ name }) => name.startsWith(prefix));
  return new Map(wanted.map((stored) => [stored.name.slice(prefix.length), readTensor(stored)]));
}

export function temporaryFolder(t) {
  const dir = mkdtempSync(join(tmpdir(), 'recipe-golden-'));
  t.teardown(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A copy of a golden checkpoint, with `edit` applied to its config.json. */
export function copyCheckpoint(t, name, edit = () => undefined) {
  const dir = temporaryFolder(t);
  cpSync(goldenPath(name), dir, { recursive: true });
  editJson(join(dir, 'config.json'), edit);
  return dir;
}

/** What makes `openPolicy` continue the adapter in `adapterDir`. */
export function withAdapter(adapterDir) {
  const config = readJson(adapterDir, 'adapter_config.json');
  const [rank, alpha] = [config.r, config.lora_alpha];
  const targetModules = [...config.target_modules, ...(config.target_parameters ?? []).map((name) => name.replace(/\.weight$/, ''))];
  return { adapterDir, lora: { adapter: { rank, alpha, targetModules } } };
}

/** The loss of test/oracle/models.py. */
export function goldenObjective(entropyCoef = 0) {
  return {
    usesReference: true,
    loss: ({ logprobs, advantage, entropy }) => ({
      loss: logprobs.mul(advantage).add(entropy.mul(entropyCoef)).neg(),
      metrics: { entropy },
    }),
  };
}

/** Leaves the weights alone and keeps the gradient as its state, where `takeGradient` finds it. */
const recorder = { lr: 0, state: ['recorded'], update: ({ weight, gradient }) => ({ weight, state: { recorded: gradient } }) };

/** The arguments of `loadPolicy` for a model; `parts` replace any of them. */
export async function policyParts(name, parts = {}) {
  const files = await openModel(name);
  const plugin = models.find(({ modelTypes }) => modelTypes.includes(files.config.model_type));
  const { architecture } = await plugin.create({}, { modelFiles: files });
  const chat = await loadChatFormat(files, { chatTemplateKwargs: {} });
  const backend = new Runtime({ threads: 1 });
  return { files, chat, architecture, backend, lora: {}, optimizer: recorder, objective: goldenObjective(), seed: 0, ...parts };
}

export async function openPolicy(name, parts) {
  return loadPolicy(await policyParts(name, parts));
}

/** Saves the policy, and reads back one of the files. */
export async function savedTensors(t, policy, file, prefix) {
  const dir = temporaryFolder(t);
  await policy.save(dir);
  return readTensors(join(dir, file), prefix);
}

/** Ends an update of a policy that has the default optimizer of `policyParts`, and gives the gradient that it saw. */
export async function takeGradient(t, policy, maxGradNorm = 0) {
  const { gradNorm } = await policy.update({ lrFactor: 1, maxGradNorm });
  return { gradNorm, gradient: await savedTensors(t, policy, 'optimizer.safetensors', 'recorded:') };
}

/** A checkpoint's expected values, with the prompts that `chat` makes from its messages and pixels. */
export async function goldenCases(name, chat) {
  const expected = readJson(goldenPath(name, 'expected', 'cases.json'));
  const withPixels = (part) => {
    if (part.type !== 'image') return part;
    const { width, height, rgb } = expected.images[part.image];
    return { type: 'image', image: imageFromRgb(width, height, Uint8Array.from(Buffer.from(rgb, 'hex'))) };
  };
  const message = ({ role, content }) => ({ role, content: typeof content === 'string' ? content : content.map(withPixels) });
  const prompts = await Promise.all(expected.prompts.map(({ messages }) => chat.prompt(messages.map(message))));
  const sequences = expected.sequences.map((sequence) => ({ ...sequence, prompt: prompts[sequence.prompt] }));
  return { expected, prompts, sequences };
}

export const requestsFor = (prompts) => prompts.map((prompt, index) => ({ prompt, random: new Random('request', index) }));

export const greedy = (maxNewTokens) => ({ maxNewTokens, temperature: 0, topP: 1, topK: 0, stopStrings: [] });

export const joined = (arrays) => arrays.flatMap((array) => [...array]);

export function logSoftmax(logits, temperature = 1) {
  const scaled = [...logits].map((logit) => logit / temperature);
  const logTotal = Math.log(scaled.reduce((sum, value) => sum + Math.exp(value), 0));
  return scaled.map((value) => value - logTotal);
}
