// Puts a policy together: its weights on each worker, and the graphs that sample, give log-probabilities and update.
import sumBy from 'lodash/sumBy.js';
import { limiter, type Limiter } from '../../base/concurrency.js';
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
  /** It samples while it trains: a call of `generate` may come between any two micro-batches, and the cache stays until an update. */
  readonly interleaves?: boolean;
  /** On the CPU, decoding rounds frozen matrices and their inputs to 8 bits. */
  readonly samplesInIntegers?: boolean;
  /** A checkpoint of this stage, whose trained weights and optimizer state to go on from. The other sources still give the reference. */
  readonly resumeDir?: string;
  /** A checkpoint whose optimizer state and step count alone to go on from. */
  readonly optimizerDir?: string;
}

const count = (parameters: readonly Parameter[]): number => sumBy(parameters, ({ shape }) => elementCount(shape));

function weightSyncOf(store: WeightStore, withWeights: Limiter, changingWeights: Limiter): WeightSync {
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
    exportWeights: (file) => withWeights(() => store.writeWeights(file)),
    loadWeights: (file) =>
      changingWeights(async () => store.read(locate(store.parameters.inPieces(store.parameters.trainable), listTensors(file), file))),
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
    const turn: Limiter = parts.interleaves ? limiter(1) : (work) => work();
    const decoding = new Decoding(network, chat, limits, parts.samplesInIntegers);
    return { network, turn, decoding, passes: new ForwardBackward(network, objective, limits, turn) };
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
  const workers = copies.map(({ passes, decoding, turn }): Worker => {
    // Training needs the cache's memory, unless the plan has room for both.
    const makeRoom = async (): Promise<void> => (parts.interleaves ? undefined : decoding.release());
    return {
      generate: (requests, settings) => turn(() => decoding.generate(requests, settings)),
      logprobs: async (sequences, weights, settings) => {
        if (weights === 'reference' && !hasReference) throw new Error('the objective uses no reference, so none was kept');
        await makeRoom();
        return passes.logprobs(sequences, weights === 'reference' ? reference : {}, settings);
      },
      logKeptMass: (...args) => makeRoom().then(() => passes.logKeptMass(...args)),
      accumulate: (sequences, settings) => makeRoom().then(() => passes.accumulate(sequences, settings)),
    };
  });
  const emptyCaches = async (): Promise<void> => void (await Promise.all(copies.map(({ decoding }) => decoding.release())));
  const onAllWorkers: Limiter = (work) => copies.reduce((inner, { turn }) => () => turn(inner), work)();
  // Nothing may read the weights while an update is half done.
  const withWeights = limiter(1);
  const changingWeights: Limiter = (work) => withWeights(() => onAllWorkers(() => emptyCaches().then(work)));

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
    clearCache: () => onAllWorkers(emptyCaches),
    update: (settings) => changingWeights(() => updating.update(settings)),
    sync: weightSyncOf(store, withWeights, changingWeights),
    save: (dir, { dtype = 'float32' } = {}) =>
      withWeights(async () => {
        await saveWeights(store, files, dir, dtype);
        await updating.save(dir, dtype !== 'float32');
      }),
  };
}
