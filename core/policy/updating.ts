import type { Optimizer } from '../plugin/slots.js';
import { scalar } from '../tensor/data.js';
import { input, type Tensor } from '../tensor/index.js';
import { Program, type Network } from './network.js';
import type { Policy, UpdateResult } from './types.js';

/** The version of `optimizer.safetensors`. */
const FORMAT = '1';

/** Where the backend holds a parameter's gradient sum. */
export function gradientName(parameter: string): string {
  return `gradient:${parameter}`;
}

/** Gradient clipping and the optimizer's step. Both graphs are for one weight, and run once for each. */
export class Updating {
  private readonly squares: Program;
  private readonly step: Program;
  private steps = 0;

  constructor(
    private readonly network: Network,
    private readonly optimizer: Optimizer,
  ) {
    const vector = (name: string): Tensor => input(name, ['size']);
    this.squares = new Program(network.backend, () => ({ squares: vector('gradient').square().sum() }));
    this.step = new Program(network.backend, () => {
      const { weight, state } = optimizer.update({
        weight: vector('weight'),
        gradient: vector('gradient').mul(input('clip', [])),
        state: Object.fromEntries(optimizer.state.map((kind) => [kind, vector(kind)])),
        lr: input('lr', []),
        step: input('step', []),
      });
      return Object.fromEntries(Object.entries({ weight, ...state }).map(([kind, tensor]) => [`new:${kind}`, tensor]));
    });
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
      const feeds = {
        // As PyTorch's clip_grad_norm_.
        clip: scalar(maxGradNorm > 0 ? Math.min(1, maxGradNorm / (gradNorm + 1e-6)) : 1),
        lr: scalar(this.optimizer.lr * lrFactor),
        step: scalar(++this.steps),
      };
      await this.step.run(
        names.map((name) => {
          const held = [['weight', name], ...this.optimizer.state.map((kind) => [kind, `${kind}:${name}`])] as [string, string][];
          const keep = Object.fromEntries(held.map(([kind, tensor]) => [`new:${kind}`, tensor]));
          return { feeds, bind: { ...Object.fromEntries(held), gradient: gradientName(name) }, keep, flat: true };
        }),
      );
    }
    await this.zero(gradientName);
    return { gradNorm, skipped };
  }

  save(file: string): Promise<void> {
    const { backend, parameters } = this.network;
    const names = this.optimizer.state.flatMap((kind) => parameters.trainable.map(({ name }) => `${kind}:${name}`));
    const metadata = { optimizer_format: FORMAT, step: String(this.steps) };
    return backend.write(file, Object.fromEntries(names.map((name) => [name, name])), { metadata });
  }

  private zero(nameOf: (parameter: string) => string): Promise<void> {
    const { backend, parameters } = this.network;
    return backend.zero(Object.fromEntries(parameters.trainable.map(({ name, shape }) => [nameOf(name), shape])));
  }
}
