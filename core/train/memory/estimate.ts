// What one way of running a model takes, in bytes. The graphs are those that would run, traced without any weights.
import difference from 'lodash/difference.js';
import max from 'lodash/max.js';
import once from 'lodash/once.js';
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';
import type { Architecture, MemoryOptions } from '../../model/layers/architecture.js';
import type { AdapterLayout, Lora } from '../../model/lora/adapter.js';
import { Decoding } from '../../model/policy/decoding.js';
import { ForwardBackward } from '../../model/policy/forward-backward.js';
import { defaultMemory, Network } from '../../model/policy/network.js';
import { traceStep } from '../../model/policy/optimizer-step.js';
import { Parameters, type Parameter, type Precision } from '../../model/policy/parameters.js';
import type { Objective, Optimizer } from '../../model/policy/training.js';
import { shardsOf, SYNC_VALUES, type Use } from '../../model/policy/weights.js';
import { LARGE_MODEL_BYTES, MAX_PACKED_BYTES, type Backend, type Capacity } from '../../tensor/backend/backend.js';
import { byteCount, BYTES, elementCount } from '../../tensor/data.js';
import { peakOf } from '../../tensor/peak.js';
import { partsOf } from '../../tensor/quantization.js';
import type { Layouts, Workload } from './workload.js';

export interface Setup {
  readonly architecture: Architecture;
  readonly backend: Backend;
  readonly objective: Objective;
  readonly optimizer: Optimizer;
  readonly adapter: Lora['adapter'];
  readonly layout?: AdapterLayout;
  readonly precision: Precision;
  readonly memory: MemoryOptions;
  readonly use: Use;
  readonly capacity: Capacity;
  readonly layouts: Layouts;
  /** It samples while it trains, so the cache stays. */
  readonly interleaves?: boolean;
  /** What the teacher takes, in a backend of its own. */
  readonly teacher?: { readonly name: string; readonly bytes: Bytes };
}

/** `gpu` is of each GPU, and `host` of all workers together. */
export interface Bytes {
  readonly host: number;
  readonly gpu: number;
}

type Parts = Readonly<Record<'gradient' | 'logprobs' | 'prompts' | 'cache' | 'draws', number>>;

/** Node, the runtime and its graphs, in each worker; the same with a GPU's libraries; and a driver's context on the GPU. */
const PROCESS = 0.25e9;
const GPU_PROCESS = 3e9;
const CONTEXT = 0.6e9;
/** What the runtime's pool takes for each byte that is in use: a freed block does not fit every later request. */
const SLACK = 1.2;
/** Tensors of the vocabulary's size that drawing a token takes. */
const DRAW_COPIES = 8;
/** A row's recurrent states in the cache: the one that its prompt goes on from, and its own. And the copies of a layer's in a step. */
export const CACHED_STATES = 2;
const STATE_COPIES = 4;

const valuesOf = (parameters: readonly Parameter[]): number => sumBy(parameters, ({ shape }) => elementCount(shape));
const bytesOf = (parameters: readonly Parameter[]): number =>
  sumBy(parameters.flatMap(({ name, shape, form }) => partsOf(name, shape, form)), byteCount);

export class Estimate {
  readonly weights: number;
  /** In one worker: the gradient, the reference, and its shard of the master weights and the optimizer's state. */
  readonly state: number;
  readonly trains: boolean;
  private readonly parameters: Parameters;
  private readonly network: Network;
  private readonly forwardBackward: ForwardBackward;
  private readonly decoding: Decoding;
  private readonly update = once(() => {
    const { optimizer, precision, use } = this.setup;
    const shape = [max(this.parameters.trainable.map((parameter) => elementCount(parameter.shape)))!];
    const step = traceStep(optimizer, this.parameters.gradientType, precision.half ?? 'float32');
    return use === 'training' ? SLACK * peakOf(step)({ gradient: { shape } }) : 0;
  });

  constructor(readonly setup: Setup) {
    const { architecture, backend, objective, optimizer, adapter, layout, precision, memory, use, capacity } = setup;
    this.parameters = new Parameters(adapter, layout, precision);
    // A backend that has not started does not know its device.
    this.network = new Network(architecture, this.parameters, backend, { ...defaultMemory(architecture, capacity), ...memory });
    this.forwardBackward = new ForwardBackward(this.network, objective);
    this.decoding = new Decoding(this.network, { endTokens: new Set(), decode: () => '' });
    const { all, trainable, gradientType } = this.parameters;
    const shard = (own: readonly Parameter[]): number =>
      4 * (optimizer.state.length * valuesOf(own) + valuesOf(own.filter(({ form }) => form !== 'float32')));
    const owned = use === 'training' ? max(shardsOf(trainable, capacity.workers).map(shard))! : 0;
    this.trains = use !== 'sampling';
    this.weights = bytesOf(all);
    this.state = this.trains ? BYTES[gradientType] * valuesOf(trainable) + (objective.usesReference ? bytesOf(trainable) : 0) + owned : 0;
  }

  /** Of a pass that takes the gradient of `count` samples, and of one that only gives their log-probabilities. */
  training(workload: Workload, count: number): { gradient: number; logprobs: number } {
    if (!this.trains) return { gradient: 0, logprobs: 0 };
    const feeds = this.setup.layouts.training(workload, count);
    const { count: images, down, across } = workload.images;
    const encoder = this.network.encoderFor('backward');
    const features = count * images * down * across * sumBy(encoder?.features, (tensor) => tensor.size(1) * BYTES[tensor.dtype]);
    const passes = [this.forwardBackward.backward.peak(feeds)];
    if (encoder && !encoder.isFrozen) {
      const oneImage = this.setup.layouts.training(
        { ...workload, tokens: down * across + 2, replyTokens: 1, images: { count: 1, down, across } },
        1,
      );
      passes.push(
        encoder.program.peak(feeds),
        encoder.backward.peak({ ...oneImage, 'image:rows': { shape: [down * across] } }) + 2 * features,
      );
    }
    return { gradient: SLACK * Math.max(...passes) + features, logprobs: SLACK * this.forwardBackward.forward.peak(feeds) + features };
  }

  /** Of a pass that gives the log-probabilities of `count` samples, in a model that does not train. */
  logprobs(workload: Workload, count: number): number {
    const feeds = this.setup.layouts.training(workload, count);
    const { count: images, down, across } = workload.images;
    const encoder = this.network.encoderFor('forward');
    const features = count * images * down * across * sumBy(encoder?.features, (tensor) => tensor.size(1) * BYTES[tensor.dtype]);
    return SLACK * Math.max(this.forwardBackward.forward.peak(feeds), encoder?.program.peak(feeds) ?? 0) + features;
  }

  /** Of a pass over a prompt or its images, and of decoding for each token that is cached and for each row. */
  sampling(workload: Workload): { prompts: number; cachedToken: number; row: number } {
    const { architecture, layouts, memory } = this.setup;
    const peaks = layouts
      .prompt(workload, memory.fusedAttention)
      .flatMap((feeds) => [this.decoding.program.peak(feeds), this.network.encoder?.program.peak(feeds) ?? 0]);
    const pages = [...this.decoding.pages.values()];
    // Without fused attention, a step gathers one layer's keys and values, and has scores for each head, in a few copies.
    const gathered = memory.fusedAttention || pages.length === 0 ? 0 : 2 * byteCount(pages[0]!) + 4 * 3 * architecture.heads.queries;
    const cachedToken = sumBy(pages, byteCount) + SLACK * gathered;
    const states = [...this.decoding.states.values()].map(byteCount);
    const step = 4 * DRAW_COPIES * architecture.vocabularySize + STATE_COPIES * Math.max(0, ...states);
    const row = SLACK * step + CACHED_STATES * sum(states);
    // The cache also has a spare state, and an empty one.
    return { prompts: SLACK * Math.max(...peaks) + 2 * sum(states), cachedToken, row };
  }

  /** All of it, given the bytes of each kind of pass, of the cache, and of drawing tokens. The cache is freed before training. */
  total(parts: Parts): Bytes {
    const [own, teacher] = [this.own(parts), this.setup.teacher?.bytes];
    return { host: own.host + (teacher?.host ?? 0), gpu: own.gpu + (teacher?.gpu ?? 0) };
  }

  private own(parts: Parts): Bytes {
    const { weights, state, parameters, setup: { capacity: { device, workers } } } = this;
    const { gradient, logprobs, prompts, cache, draws } = parts;
    const passing = Math.max(Math.max(gradient, logprobs) + (this.setup.interleaves ? cache : 0), this.update(), prompts + cache + draws);
    const largest = (some: readonly Parameter[]): number => max(some.map(({ shape }) => elementCount(shape))) ?? 0;
    const exchanged = Math.min(valuesOf(parameters.trainable), SYNC_VALUES + largest(parameters.trainable));
    const shared = this.trains ? (workers - 1) * exchanged * BYTES[parameters.gradientType] : 0;
    // Tensors pass through the host one at a time: as stored, as float32, and in their form.
    if (device !== 'cpu')
      return { host: workers * (GPU_PROCESS + 8 * largest(parameters.all)) + shared, gpu: CONTEXT + weights + state + passing };

    const frozen = bytesOf(difference(parameters.all, parameters.trainable).filter(({ name }) => !parameters.stacks.has(name)));
    const packed = cache > 0 && frozen <= MAX_PACKED_BYTES ? frozen : 0;
    // A small model's graphs each keep the most memory that they have used.
    const pools = weights > LARGE_MODEL_BYTES ? passing : gradient + logprobs + prompts + cache + draws;
    return { host: workers * (PROCESS + weights + state + packed + pools) + shared, gpu: 0 };
  }
}
