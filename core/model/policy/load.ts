// Puts a policy together: its weights on each worker, and the graphs that sample, give log-probabilities and update.
import sumBy from 'lodash/sumBy.js';
import type { Backend } from '../../tensor/backend/backend.js';
import { elementCount } from '../../tensor/data.js';
import { listTensors } from '../../tensor/safetensors.js';
import type { ChatFormat } from '../chat/messages.js';
import type { Architecture, MemoryOptions } from '../layers/architecture.js';
import type { Lora } from '../lora/adapter.js';
import { continuedAdapter, loadWeights, locate, saveWeights, type WeightSources } from './checkpoint.js';
import { combine, type Worker } from './data-parallel.js';
import { Decoding } from './decoding.js';
import { ForwardBackward } from './forward-backward.js';
import { encodedImages, type EncodedImages } from './image-encoder.js';
import { Network } from './network.js';
import { OptimizerStep } from './optimizer-step.js';
import { Parameters, type Parameter, type Precision } from './parameters.js';
import type { Limits, Policy, WeightSync } from './policy.js';
import { checkPrecision } from './precision-check.js';
import { withStoredHead } from './tied-head.js';
import type { Objective, Optimizer } from './training.js';
import { gradientName, referenceName, WeightStore, type Use } from './weights.js';

export interface PolicyParts extends WeightSources {
  readonly chat: ChatFormat;
  readonly architecture: Architecture;
  /** Started, and used by no other policy. */
  readonly backend: Backend;
  readonly lora: Lora;
  readonly optimizer: Optimizer;
  readonly objective: Objective;
  /** Default: `training`. */
  readonly use?: Use;
  /** What the run's earlier policies have encoded. */
  readonly encodedImages?: EncodedImages;
  readonly precision?: Precision;
  readonly memory?: MemoryOptions;
  readonly limits?: Limits;
  /** A checkpoint of this stage, whose trained weights and optimizer state to go on from. The other sources still give the reference. */
  readonly resumeDir?: string;
  /** A checkpoint whose optimizer state and step count alone to go on from. */
  readonly optimizerDir?: string;
}

const count = (parameters: readonly Parameter[]): number => sumBy(parameters, ({ shape }) => elementCount(shape));

function weightSyncOf(store: WeightStore, clearCache: () => Promise<void>): WeightSync {
  const gradients = store.entries(({ name }) => gradientName(name));
  return {
    exportGradient: async (file) => {
      await store.reduceGradients();
      await store.write(file, gradients);
      await store.clearGradients();
    },
    addGradient: async (file) => {
      const stored = locate(gradients, listTensors(file), file);
      await store.addGradients(({ name }) => [stored[gradientName(name)]!]);
    },
    exportWeights: (file) => store.writeWeights(file),
    loadWeights: async (file) => {
      await clearCache();
      await store.read(locate(store.parameters.inPieces(store.parameters.trainable), listTensors(file), file));
    },
  };
}

export async function loadPolicy(parts: PolicyParts): Promise<Policy> {
  const { chat, lora, objective, limits, use = 'training' } = parts;
  const backends = [parts.backend, ...(parts.backend.peers ?? [])];
  const saved = continuedAdapter(lora.adapter, parts.architecture, parts.adapterDir);
  const { files, architecture } = withStoredHead(parts, parts.fromScratch ? [] : await parts.files.weights());
  const parameters = new Parameters(lora.adapter, saved, parts.precision);
  await Promise.all(backends.map((backend) => checkPrecision(backend, parameters.precision)));

  const imageMemory = { images: parts.encodedImages ?? encodedImages(), model: files.dir };
  // Tracing the model is what declares its parameters.
  const copies = backends.map((backend) => {
    const network = new Network(architecture, parameters, backend, parts.memory, imageMemory);
    return { network, passes: new ForwardBackward(network, objective, limits), decoding: new Decoding(network, chat, limits) };
  });
  const store = new WeightStore(backends, parameters, use);
  const updating = new OptimizerStep(store, use === 'training' ? parts.optimizer : { ...parts.optimizer, state: [] });
  await loadWeights(store, architecture, parts, saved, () => objective.learnsFrom === 'rollouts' && copies[0]!.decoding.program.emit());

  const hasReference = objective.usesReference && use !== 'sampling';
  if (hasReference) await store.keepReference();
  if (use !== 'sampling') await store.clearGradients();
  const { resumeDir, optimizerDir } = parts;
  if (resumeDir !== undefined) await updating.restoreWeights(resumeDir);
  const stateDir = resumeDir ?? optimizerDir;
  await (stateDir === undefined ? updating.start() : updating.restoreState(stateDir));

  const reference = Object.fromEntries(parameters.trainable.map(({ name }) => [name, referenceName(name)]));
  // Training needs the cache's memory.
  const workers = copies.map(({ passes, decoding }): Worker => ({
    generate: (requests, settings) => decoding.generate(requests, settings),
    logprobs: async (sequences, weights, settings) => {
      if (weights === 'reference' && !hasReference) throw new Error('the objective uses no reference, so none was kept');
      await decoding.release();
      return passes.logprobs(sequences, weights === 'reference' ? reference : {}, settings);
    },
    logKeptMass: (...args) => decoding.release().then(() => passes.logKeptMass(...args)),
    accumulate: (sequences, settings) => decoding.release().then(() => passes.accumulate(sequences, settings)),
  }));
  const clearCache = async (): Promise<void> => void (await Promise.all(copies.map(({ decoding }) => decoding.release())));

  return {
    chat,
    contextLength: architecture.contextLength,
    parameters: { total: count(parameters.all), trainable: count(parameters.trainable) },
    hasDropout: Boolean(lora.adapter?.dropout),
    tokens: {
      get requested() {
        return sumBy(copies, ({ network }) => network.tokens.requested);
      },
      get computed() {
        return sumBy(copies, ({ network }) => network.tokens.computed);
      },
    },
    traffic: () => ({
      toDevice: sumBy(backends, ({ traffic }) => traffic.toDevice),
      fromDevice: sumBy(backends, ({ traffic }) => traffic.fromDevice),
    }),
    ...combine(workers),
    clearCache,
    update: (settings) => clearCache().then(() => updating.update(settings)),
    sync: weightSyncOf(store, clearCache),
    save: async (dir, { dtype = 'float32' } = {}) => {
      await saveWeights(store, files, dir, dtype);
      await updating.save(dir, dtype !== 'float32');
    },
  };
}
