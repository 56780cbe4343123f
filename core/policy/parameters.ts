import type { Init, Weights } from '../model/types.js';
import type { Lora } from '../plugin/slots.js';
import { input, matmul, type Tensor } from '../tensor/index.js';

export interface Parameter {
  /** As in its safetensors file, and in the backend. */
  readonly name: string;
  readonly shape: readonly number[];
  /** `uniform` is PEFT's start for an adapter's A: within ±1/√inputs. `xavier` is normal, with variance 2 / (inputs + outputs). */
  readonly init: Init | 'uniform' | 'xavier';
  readonly inAdapter: boolean;
  readonly tensor: Tensor;
}

/** The weights that an architecture asks for while it is traced, with LoRA applied to its linear layers. */
export class Parameters implements Weights {
  /** Every linear layer, and those that have an adapter. */
  readonly layers = new Set<string>();
  readonly adapted = new Set<string>();
  private readonly declared = new Map<string, Parameter>();

  constructor(readonly adapter: Lora['adapter']) {}

  get all(): Parameter[] {
    return [...this.declared.values()];
  }

  get trainable(): Parameter[] {
    return this.all.filter(({ inAdapter }) => inAdapter || !this.adapter);
  }

  get(name: string, shape: readonly number[], init: Parameter['init'], inAdapter = false): Tensor {
    if (!this.declared.has(name)) this.declared.set(name, { name, shape, init, inAdapter, tensor: input(name, shape) });
    return this.declared.get(name)!.tensor;
  }

  linear(name: string, x: Tensor, outputs: number, { bias = false } = {}): Tensor {
    const inputs = x.size(-1);
    this.layers.add(name);
    let y = matmul(x, this.get(`${name}.weight`, [outputs, inputs], 'normal'), { transposeB: true });
    if (bias) y = y.add(this.get(`${name}.bias`, [outputs], 'zeros'));
    if (!this.adapter?.targetModules.some((target) => isTarget(name, target))) return y;

    this.adapted.add(name);
    const { rank, alpha, init = 'uniform' } = this.adapter;
    const a = this.get(`base_model.model.${name}.lora_A.weight`, [rank, inputs], init, true);
    const b = this.get(`base_model.model.${name}.lora_B.weight`, [outputs, rank], 'zeros', true);
    return y.add(matmul(matmul(x, a, { transposeB: true }).mul(alpha / rank), b, { transposeB: true }));
  }
}

export function isTarget(layer: string, target: string): boolean {
  return layer === target || layer.endsWith(`.${target}`);
}
