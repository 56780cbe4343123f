import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../errors.js';
import type { Optimizer } from '../plugin/slots.js';
import { scalar } from '../tensor/data.js';
import { input, type Tensor } from '../tensor/index.js';
import { listTensors } from '../tensor/safetensors.js';
import { locate, trainedFile } from './checkpoint.js';
import { Program, type Network } from './network.js';
import type { Policy, UpdateResult } from './types.js';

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

/** Where the backend holds a parameter's gradient sum. */
export function gradientName(parameter: string): string {
  return `gradient:${parameter}`;
}

/** Gradient clipping and the optimizer's step. Both graphs are for one weight, and run once for each, on the host. */
export class Updating {
  private readonly squares: Program;
  private readonly step: Program;
  private steps = 0;

  constructor(
    private readonly network: Network,
    private readonly optimizer: Optimizer,
  ) {
    const vector = (name: string): Tensor => input(name, ['size']);
    this.squares = new Program(network.backend, () => ({ squares: vector('gradient').square().sum() }), 'host');
    this.step = new Program(network.backend, () => {
      const { weight, state } = optimizer.update({
        weight: vector('weight'),
        gradient: vector('gradient').mul(input('clip', [])),
        state: Object.fromEntries(optimizer.state.map((kind) => [kind, vector(kind)])),
        lr: input('lr', []),
        step: input('step', []),
        dimensions: input('dimensions', []),
      });
      return Object.fromEntries(Object.entries({ weight, ...state }).map(([kind, tensor]) => [`new:${kind}`, tensor]));
    }, 'host');
  }

  /** Zeroes the gradient sums and the optimizer's state. */
  async start(): Promise<void> {
    await this.zero(gradientName);
    for (const kind of this.optimizer.state) await this.zero((name) => `${kind}:${name}`);
  }

  async update({ lrFactor, maxGradNorm }: Parameters<Policy['update']>[0]): Promise<UpdateResult> {
    const names = this.network.parameters.trainable.map(({ name }) => name);
    const sums = await this.squares.run(names.map((name) => ({ bind: { gradient: gradientName(name) }, fetch: ['squares'], flat: true })));
    const gradNorm = Math.sqrt(sums.reduce((total, { squares }) => total + squares!.data[0]!, 0));
    const skipped = !Number.isFinite(gradNorm);

    if (!skipped) {
      const shared = {
        // As PyTorch's clip_grad_norm_.
        clip: scalar(maxGradNorm > 0 ? Math.min(1, maxGradNorm / (gradNorm + 1e-6)) : 1),
        lr: scalar(this.optimizer.lr * lrFactor),
        step: scalar(++this.steps),
      };
      await this.step.run(
        this.network.parameters.trainable.map(({ name, shape }) => {
          const feeds = { ...shared, dimensions: scalar(shape.length) };
          const held = [['weight', name], ...this.optimizer.state.map((kind) => [kind, `${kind}:${name}`])] as [string, string][];
          const keep = Object.fromEntries(held.map(([kind, tensor]) => [`new:${kind}`, tensor]));
          return { feeds, bind: { ...Object.fromEntries(held), gradient: gradientName(name) }, keep, flat: true };
        }),
      );
    }
    await this.zero(gradientName);
    return { gradNorm, skipped };
  }

  /** `rounded`: the checkpoint's weights are not float32, so their exact values go with the state. */
  save(dir: string, rounded: boolean): Promise<void> {
    const { backend, parameters } = this.network;
    const masters = rounded ? parameters.trainable.map(({ name }) => [`master:${name}`, name]) : [];
    const tensors = Object.fromEntries([...this.state().map(({ name }) => [name, name]), ...masters]);
    return backend.write(join(dir, FILE), tensors, { metadata: { optimizer_format: FORMAT, step: String(this.steps) } });
  }

  /** Takes a checkpoint's optimizer state and step count. */
  async restoreState(dir: string): Promise<void> {
    const file = join(dir, FILE);
    const { optimizer_format: format, step = '' } = readMetadata(file);
    if (format !== FORMAT) throw new InputError(`${file} has the format ${format}, and this version of recipe reads format ${FORMAT}`);
    if (!/^\d+$/.test(step)) throw new InputError(`${file} has no step count\n  copy it again`);
    await this.network.backend.read(locate(this.state(), listTensors(file), file));
    this.steps = Number(step);
  }

  /** Takes the weights that train from a checkpoint, exactly as they were. */
  async restoreWeights(dir: string): Promise<void> {
    const { backend, parameters } = this.network;
    const masters = listTensors(join(dir, FILE)).filter(({ name }) => name.startsWith('master:'));
    const unmarked = masters.map((tensor) => ({ ...tensor, name: tensor.name.slice('master:'.length) }));
    await backend.read(locate(parameters.trainable, masters.length > 0 ? unmarked : listTensors(trainedFile(dir, parameters)), dir));
  }

  private state(): { name: string; shape: readonly number[] }[] {
    const { trainable } = this.network.parameters;
    return this.optimizer.state.flatMap((kind) => trainable.map(({ name, shape }) => ({ name: `${kind}:${name}`, shape })));
  }

  private zero(nameOf: (parameter: string) => string): Promise<void> {
    const { backend, parameters } = this.network;
    return backend.zero(Object.fromEntries(parameters.trainable.map(({ name, shape }) => [nameOf(name), shape])));
  }
}
