import type { Backend } from '../backend/types.js';
import type { ChatFormat } from '../chat/types.js';
import type { Savings } from '../model/savings.js';
import type { Architecture } from '../model/types.js';
import type { Lora, Objective, Optimizer } from '../plugin/slots.js';
import { elementCount } from '../tensor/data.js';
import { continuedAdapter, loadWeights, saveWeights, type WeightSources } from './checkpoint.js';
import { Decoding } from './decoding.js';
import { exchangeOf } from './exchange.js';
import { Network } from './network.js';
import { Parameters, type Parameter, type Precision } from './parameters.js';
import { Scoring } from './scoring.js';
import type { Limits, Policy } from './types.js';
import { Updating } from './updating.js';
import { combine } from './workers.js';

export interface PolicyParts extends WeightSources {
  readonly chat: ChatFormat;
  readonly architecture: Architecture;
  /** Started, and used by no other policy. */
  readonly backend: Backend;
  readonly lora: Lora;
  readonly optimizer: Optimizer;
  readonly objective: Objective;
  readonly precision?: Precision;
  readonly savings?: Savings;
  readonly limits?: Limits;
  /** A checkpoint of this stage, whose trained weights and optimizer state to go on from. The other sources still give the reference. */
  readonly resumeDir?: string;
  /** A checkpoint whose optimizer state and step count alone to go on from. */
  readonly optimizerDir?: string;
}

const count = (parameters: readonly Parameter[]): number => parameters.reduce((total, { shape }) => total + elementCount(shape), 0);

export async function loadPolicy(parts: PolicyParts): Promise<Policy> {
  const first = await loadCopy(parts, true);
  const others = await Promise.all((parts.backend.peers ?? []).map((backend) => loadCopy({ ...parts, backend }, false)));
  return others.length > 0 ? combine(first, others) : first;
}

/** Only the copy that `steps` needs the optimizer's state. */
async function loadCopy(parts: PolicyParts, steps: boolean): Promise<Policy> {
  const { files, chat, architecture, backend, lora, optimizer, objective } = parts;
  const saved = continuedAdapter(lora.adapter, architecture, parts.adapterDir);
  const parameters = new Parameters(lora.adapter, saved, parts.precision);
  const network = new Network(architecture, parameters, backend, parts.savings);
  // Tracing the model is what declares its parameters.
  const scoring = new Scoring(network, objective, parts.limits);
  const decoding = new Decoding(network, chat, parts.limits);
  const updating = new Updating(network, optimizer);

  const sampling = objective.learnsFrom === 'rollouts' ? [decoding.prompts, decoding.stretch] : [];
  await loadWeights(network, parts, saved, () => sampling.forEach((program) => program.emit()));
  await backend.freezeExcept(parameters.trainable.map(({ name }) => name));
  await updating.start();
  // The reference differs only in what trains, so frozen weights serve both.
  const reference = objective.usesReference ? parameters.trainable.map(({ name }) => [name, `reference:${name}`] as const) : undefined;
  if (reference) await backend.alias(Object.fromEntries(reference.map(([name, held]) => [held, name])));
  const { resumeDir, optimizerDir } = parts;
  if (resumeDir !== undefined) await updating.restoreWeights(resumeDir);
  const stateDir = resumeDir ?? optimizerDir;
  if (steps && stateDir !== undefined) await updating.restoreState(stateDir);

  return {
    chat,
    contextLength: architecture.contextLength,
    parameters: { total: count(parameters.all), trainable: count(parameters.trainable) },
    noisy: Boolean(lora.adapter?.dropout),
    tokens: network.tokens,
    generate: (requests, settings) => decoding.generate(requests, settings),
    score: async (sequences, weights, settings) => {
      if (weights === 'reference' && !reference) throw new Error('the objective uses no reference, so none was kept');
      return scoring.score(sequences, weights === 'reference' ? Object.fromEntries(reference!) : {}, settings);
    },
    accumulate: (sequences, settings) => scoring.accumulate(sequences, settings),
    update: (settings) => updating.update(settings),
    exchange: exchangeOf(backend, parameters.trainable),
    save: async (dir, { dtype = 'float32' } = {}) => {
      await saveWeights(network, files, dir, dtype);
      await updating.save(dir, dtype !== 'float32');
    },
  };
}
