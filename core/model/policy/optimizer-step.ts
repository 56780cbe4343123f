// Applies the summed gradient to the weights, and saves and restores the optimizer's state.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import memoize from 'lodash/memoize.js';
import { InputError } from '../../base/errors.js';
import type { Backend, Call } from '../../tensor/backend/backend.js';
import { scalar, type Feeds, type FloatType } from '../../tensor/data.js';
import { cast, input, type Tensor } from '../../tensor/index.js';
import { listTensors } from '../../tensor/safetensors.js';
import { locate, trainedFile } from './checkpoint.js';
import type { Parameter } from './parameters.js';
import type { Policy, UpdateResult } from './policy.js';
import { Program } from './program.js';
import type { Optimizer } from './training.js';
import { gradientName, type HeldEntry, type WeightStore } from './weights.js';

const FILE = 'optimizer.safetensors';
/** The version of that file. */
const FORMAT = '1';

/** The header's own entry. `listTensors` says first whether the file is whole. */
function readMetadata(file: string): Record<string, string | undefined> {
  const end = listTensors(file).reduce((least, { offset }) => Math.min(least, offset), statSync(file).size);
  const header = Buffer.alloc(end - 8);
  const descriptor = openSync(file, 'r');
  readSync(descriptor, header, { position: 8 });
  closeSync(descriptor);
  return JSON.parse(header.toString()).__metadata__ ?? {};
}

const vector = (name: string, dtype?: FloatType): Tensor => input(name, ['size'], dtype);

/** One weight's step. `form` is the type in which the model reads it. */
export function traceStep(optimizer: Optimizer, gradientType: FloatType, form: FloatType): Record<string, Tensor> {
  const { weight, state } = optimizer.update({
    weight: vector('weight'),
    gradient: vector('gradient', gradientType).toFloat().mul(input('clip', [])),
    state: Object.fromEntries(optimizer.state.map((kind) => [kind, vector(kind)])),
    lr: input('lr', []),
    step: input('step', []),
    dimensions: input('dimensions', []),
  });
  const outputs = Object.entries({ weight, ...state }).map(([kind, tensor]) => [`new:${kind}`, tensor]);
  return { ...Object.fromEntries(outputs), ...(form !== 'float32' && { rounded: cast(weight, form) }) };
}

/** Gradient clipping and the optimizer's step. Their graphs are for one weight, and run once for each, on its owner's device. */
export class OptimizerStep {
  private steps = 0;

  constructor(
    private readonly store: WeightStore,
    private readonly optimizer: Optimizer,
  ) {}

  private readonly programsOf = memoize((backend: Backend) => {
    const { gradientType } = this.store.parameters;
    return {
      squares: new Program(backend, () => ({ squares: vector('gradient', gradientType).toFloat().square().sum() })),
      step: memoize((form: FloatType) => new Program(backend, () => traceStep(this.optimizer, gradientType, form))),
    };
  });

  /** Zeroes the optimizer's state. */
  async start(): Promise<void> {
    const own = (worker: number): HeldEntry[] => this.state().filter((entry) => entry.worker === worker);
    const zero = (backend: Backend, worker: number): Promise<void> =>
      backend.zero(Object.fromEntries(own(worker).map(({ held, shape, dtype }) => [held, { shape, dtype }])));
    await Promise.all(this.store.backends.map(zero));
  }

  async update({ lrFactor, maxGradNorm }: Parameters<Policy['update']>[0]): Promise<UpdateResult> {
    const { store } = this;
    await store.reduceGradients();
    const sums = await this.onOwners(async (backend, { name }) => {
      const graph = await this.programsOf(backend).squares.load();
      return { graph, bind: { gradient: gradientName(name) }, fetch: ['squares'] };
    });
    const gradNorm = Math.sqrt(sums.reduce((total, { squares }) => total + Number(squares!.data[0]), 0));
    const skipped = !Number.isFinite(gradNorm);

    if (!skipped) {
      const shared = {
        // As PyTorch's clip_grad_norm_.
        clip: scalar(maxGradNorm > 0 ? Math.min(1, maxGradNorm / (gradNorm + 1e-6)) : 1),
        lr: scalar(this.optimizer.lr * lrFactor),
        step: scalar(++this.steps),
      };
      await this.onOwners((backend, parameter) => this.stepCall(backend, parameter, shared));
      await store.broadcastWeights();
    }
    await store.clearGradients();
    return { gradNorm, skipped };
  }

  /** `rounded`: the checkpoint's weights are not float32, so their exact values go with the state. */
  save(dir: string, rounded: boolean): Promise<void> {
    const { store } = this;
    const masters = rounded ? store.entries(({ name }) => `master:${name}`, (parameter) => store.masterName(parameter)) : [];
    return store.write(join(dir, FILE), [...this.state(), ...masters], { optimizer_format: FORMAT, step: String(this.steps) });
  }

  /** Takes a checkpoint's optimizer state and step count. */
  async restoreState(dir: string): Promise<void> {
    const file = join(dir, FILE);
    const { optimizer_format: format, step = '' } = readMetadata(file);
    if (format !== FORMAT) throw new InputError(`${file} has the format ${format}, and this version of recipe reads format ${FORMAT}`);
    if (!/^\d+$/.test(step)) throw new InputError(`${file} has no step count\n  copy it again`);
    await this.store.readEntries(this.state(), locate(this.state(), listTensors(file), file));
    this.steps = Number(step);
  }

  /** Takes the weights that train from a checkpoint, exactly as they were. */
  async restoreWeights(dir: string): Promise<void> {
    const { parameters } = this.store;
    const masters = listTensors(join(dir, FILE)).filter(({ name }) => name.startsWith('master:'));
    const unmarked = masters.map((tensor) => ({ ...tensor, name: tensor.name.slice('master:'.length) }));
    const stored = masters.length > 0 ? unmarked : listTensors(trainedFile(dir, parameters));
    await this.store.read(locate(parameters.inPieces(parameters.trainable), stored, dir));
  }

  /** A plugin's formula may read an old value after it has made the new one, so nothing is written in place. */
  private async stepCall(backend: Backend, parameter: Parameter, shared: Feeds): Promise<Call> {
    const { name, shape, form } = parameter;
    const held = {
      weight: this.store.masterName(parameter),
      ...Object.fromEntries(this.optimizer.state.map((kind) => [kind, `${kind}:${name}`])),
    };
    const keep = Object.fromEntries(Object.entries(held).map(([kind, tensor]) => [`new:${kind}`, tensor]));
    return {
      graph: await this.programsOf(backend).step(form as FloatType).load(),
      feeds: { ...shared, dimensions: scalar(shape.length) },
      bind: { ...held, gradient: gradientName(name) },
      keep: form === 'float32' ? keep : { ...keep, rounded: name },
    };
  }

  /** Makes a call for each trained weight, and gives what they fetched. */
  private async onOwners(callFor: (backend: Backend, parameter: Parameter) => Promise<Call>): ReturnType<Backend['run']> {
    const runShard = async (backend: Backend, worker: number): ReturnType<Backend['run']> => {
      const calls = await Promise.all(this.store.shards[worker]!.map((parameter) => callFor(backend, parameter)));
      return backend.run(calls.map((call, at) => ({ ...call, flat: true, repeats: at < calls.length - 1 })));
    };
    return (await Promise.all(this.store.backends.map(runShard))).flat();
  }

  private state(): HeldEntry[] {
    return this.optimizer.state.flatMap((kind) => this.store.entries(({ name }) => `${kind}:${name}`));
  }
}
