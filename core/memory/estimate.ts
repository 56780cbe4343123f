// What one way of running a model takes, in bytes. The graphs are those that would run, traced without any weights.
import once from 'lodash/once.js';
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';
import { LARGE_MODEL_BYTES, MAX_PACKED_BYTES, type Backend, type Capacity } from '../backend/types.js';
import type { AdapterLayout } from '../lora/types.js';
import type { Savings } from '../model/savings.js';
import type { Architecture } from '../model/types.js';
import type { Lora, Objective, Optimizer } from '../plugin/slots.js';
import { Decoding } from '../policy/decoding.js';
import { Network } from '../policy/network.js';
import { Parameters, type Parameter, type Precision } from '../policy/parameters.js';
import { Scoring } from '../policy/scoring.js';
import { partsOf } from '../tensor/compact.js';
import { elementCount } from '../tensor/data.js';
import { BYTES, peakOf } from './peak.js';
import type { Layouts, Workload } from './workload.js';

export interface Setup {
  readonly architecture: Architecture;
  readonly backend: Backend;
  readonly objective: Objective;
  readonly optimizer: Optimizer;
  readonly adapter: Lora['adapter'];
  readonly layout?: AdapterLayout;
  readonly precision: Precision;
  readonly savings: Savings;
  readonly trains: boolean;
  readonly capacity: Capacity;
  readonly layouts: Layouts;
}

/** `gpu` is of each GPU, and `host` of all workers together. */
export interface Bytes {
  readonly host: number;
  readonly gpu: number;
}

/** Node, the runtime and its graphs, in each worker; and a driver's context. */
const PROCESS = 0.35e9;
const CONTEXT = 0.6e9;
/** What the runtime's pool takes for each byte that is in use: a freed block does not fit every later request. */
const SLACK = 1.2;
/** A cache has room to grow by half, and is copied when it grows. A stretch of decoding copies the rows that it reads. */
const CACHE_ROOM = 2.5;
/** Tensors of the vocabulary's size that drawing a token takes. */
const DRAW_COPIES = 8;

function bytesOf(parameters: readonly Parameter[]): number {
  const parts = parameters.flatMap(({ name, shape, form }) => partsOf(name, shape, form));
  return sumBy(parts, ({ shape, dtype }) => elementCount(shape) * BYTES[dtype]);
}

export class Estimate {
  readonly weights: number;
  /** The gradient, the optimizer's state and the reference. */
  readonly state: number;
  private readonly trainable: number;
  private readonly scoring: Scoring;
  private readonly decoding: Decoding;
  private readonly peaks = {
    gradient: once(() => peakOf(this.scoring.backward.trace())),
    scores: once(() => peakOf(this.scoring.forward.trace())),
    prompts: once(() => peakOf(this.decoding.prompts.trace())),
  };

  constructor(readonly setup: Setup) {
    const { architecture, backend, objective, optimizer, adapter, layout, precision, savings, trains } = setup;
    const parameters = new Parameters(adapter, layout, precision);
    const network = new Network(architecture, parameters, backend, savings);
    this.scoring = new Scoring(network, objective);
    this.decoding = new Decoding(network, { endTokens: new Set(), decode: () => '' });
    this.weights = bytesOf(parameters.all);
    this.trainable = bytesOf(parameters.trainable);
    this.state = trains ? this.trainable * (1 + optimizer.state.length + Number(objective.usesReference)) : 0;
  }

  /** Of a pass that takes the gradient of `count` samples, and of one that only scores them. */
  training(workload: Workload, count: number): { gradient: number; scores: number } {
    if (!this.setup.trains) return { gradient: 0, scores: 0 };
    const feeds = this.setup.layouts.training(workload, count);
    return { gradient: SLACK * this.peaks.gradient()(feeds), scores: SLACK * this.peaks.scores()(feeds) };
  }

  /** Of the last pass over a prompt, and of decoding for each token that is cached and for each row. */
  sampling(workload: Workload): { prompts: number; cachedToken: number; row: number } {
    const { architecture, layouts } = this.setup;
    const peaks = layouts.prompt(workload).map(this.peaks.prompts());
    const cachedToken = 4 * this.decoding.caches.size * architecture.heads.keys * architecture.heads.size;
    return { prompts: SLACK * Math.max(...peaks), cachedToken, row: 4 * DRAW_COPIES * architecture.vocabularySize };
  }

  /** All of it, given the bytes of each kind of pass, of the cache, and of drawing tokens. */
  total(parts: { gradient: number; scores: number; prompts: number; cache: number; draws: number }): Bytes {
    const { weights, state, trainable, setup: { capacity, trains } } = this;
    const { gradient, scores, prompts, cache, draws } = parts;
    const decoding = SLACK * (cache + draws);
    // Outputs are copied out of the runtime, and the tensors that they replace are freed a little later.
    const replaced = trains ? trainable : 0;
    const others = (capacity.workers - 1) * (PROCESS + weights + 2 * replaced);
    const held = PROCESS + weights + state + others + Math.max(replaced, CACHE_ROOM * cache);
    if (capacity.device !== 'cpu') {
      // While a session loads, the host has the frozen weights twice.
      const host = held + capacity.workers * (weights - trainable) + (capacity.workers - 1) * CACHE_ROOM * cache;
      return { host, gpu: CONTEXT + weights + Math.max(replaced + gradient, prompts, cache + decoding) };
    }
    const isPacked = cache > 0 && weights - trainable <= MAX_PACKED_BYTES;
    const pools = [gradient, scores, prompts, decoding];
    const packed = isPacked ? weights - trainable : 0;
    const passing = packed + (weights > LARGE_MODEL_BYTES ? Math.max(...pools) : sum(pools));
    return { host: held + capacity.workers * passing, gpu: 0 };
  }
}
