// Core's side of `Weights`. Tracing a model against it declares every tensor, in the form that the precision calls for, and adds LoRA.
import range from 'lodash/range.js';
import { InputError } from '../../base/errors.js';
import type { CompileOptions } from '../../tensor/backend/backend.js';
import type { FloatType, HalfType } from '../../tensor/data.js';
import { matmul, type Tensor } from '../../tensor/index.js';
import { heldMatrix, plainMatrix, type Matrix } from '../../tensor/matrix.js';
import { BLOCK, partsOf, type Form } from '../../tensor/quantization.js';
import type { Pieces } from '../../tensor/safetensors.js';
import type { ExpertLayer, Experts, Init, Weights } from '../layers/architecture.js';
import { PEFT_PREFIX, type Adapter, type AdapterLayout, type LayerSettings } from '../lora/adapter.js';
import { dropOut } from '../lora/dropout.js';
import { freshLayout } from '../lora/peft.js';

export interface Parameter {
  /** As in its safetensors file, and in the backend. */
  readonly name: string;
  readonly shape: readonly number[];
  /** With those of an adapter. `unit` is the standard normal. */
  readonly init: Init | 'unit' | NonNullable<Adapter['init']>;
  readonly inAdapter: boolean;
  /** Of an adapter's matrix. The experts' has that many rows for each of them. */
  readonly rank?: number;
  /** As graphs read it. One that trains in a half type also has a master copy in float32. */
  readonly form: Form;
  readonly tensor: Tensor;
}

export interface Precision {
  /** Matrices are held in this type, and products with them run in it. An adapter's own stay float32. */
  readonly half?: HalfType;
  /** The type of the gradient's running sum. Default: float32. */
  readonly gradient?: 'float32' | 'bfloat16';
  /** The form of the frozen linear layers, but for the head. */
  readonly quantization?: 'int8' | 'int4';
}

/** x ↦ scale · B·A·x */
interface LowRank {
  readonly a: Tensor;
  readonly b: Tensor;
  readonly scale: number;
}

type LayerKind = 'linear' | 'embedding';

const HEAD = 'lm_head';

/** The weights that an architecture asks for while it is traced, with LoRA applied to its layers. */
export class Parameters implements Weights {
  /** Every layer that can have an adapter, and those that have one, with their inputs. */
  readonly layers = new Set<string>();
  readonly adapted = new Map<string, number>();
  /** For each layer that is a stack of the experts' matrices: the layers that it joins, and the tensors that files hold it as. */
  readonly stacks = new Map<string, readonly string[]>();
  readonly pieces = new Map<string, Pieces>();
  /** Each tensor of a model without an adapter that computes the same. */
  readonly merged = new Map<string, () => Tensor>();
  private readonly declared = new Map<string, Parameter & { readonly matrix: Matrix }>();

  constructor(
    readonly adapter: Adapter | undefined,
    readonly layout: AdapterLayout | undefined = adapter && freshLayout(adapter),
    readonly precision: Precision = {},
  ) {}

  get all(): Parameter[] {
    return [...this.declared.values()];
  }

  get trainable(): Parameter[] {
    return this.all.filter(({ inAdapter }) => inAdapter || !this.adapter);
  }

  /** The names under which a backend holds what does not train. */
  get frozenTensors(): string[] {
    const frozen = this.adapter ? this.all.filter(({ inAdapter }) => !inAdapter) : [];
    return frozen.flatMap(({ name, shape, form }) => partsOf(name, shape, form).map((part) => part.name));
  }

  get gradientType(): FloatType {
    return this.precision.gradient ?? 'float32';
  }

  /** Of cached keys, values and image features. They can exceed float16's range. */
  get cacheType(): FloatType {
    return this.precision.half === 'bfloat16' ? 'bfloat16' : 'float32';
  }

  get compileOptions(): CompileOptions {
    return { tf32: this.precision.half !== undefined };
  }

  /** Whether the head has come apart from the embeddings that it was tied to. */
  get untied(): boolean {
    return this.merged.has(`${HEAD}.weight`) && !this.declared.has(`${HEAD}.weight`);
  }

  get(name: string, shape: readonly number[], init: Init): Tensor {
    const { held } = this.base(name, shape, init, 'float32');
    this.merged.set(name, () => held);
    return held;
  }

  /** These tensors as a model's file holds them. */
  inPieces<T extends { readonly name: string }>(tensors: readonly T[]): (T & { readonly pieces?: Pieces })[] {
    return tensors.map((tensor) => ({ ...tensor, pieces: this.pieces.get(tensor.name) }));
  }

  linear(name: string, x: Tensor, outputs: number, options = {}): Tensor {
    return this.forRows().linear(name, x, outputs, options);
  }

  experts(module: string, count: number, layers: readonly ExpertLayer[]): Experts {
    const settings = layers.map(({ name, shape: [outputs, inputs], parts = [name] }) => {
      const stack = `${module}.${name}`;
      if (!this.stacks.has(stack)) {
        const names = range(count).flatMap((expert) => parts.map((part) => `${module}.${expert}.${part}.weight`));
        this.pieces.set(stack, { names, shape: [outputs / parts.length, inputs] });
        this.stacks.set(stack, parts.map((part) => `${module}.${part}`));
        this.layers.add(stack);
      }
      return this.layout?.stack(stack, this.stacks.get(stack)!);
    });
    const layerOf = ({ name, shape: [outputs, inputs] }: ExpertLayer, at: number): Experts['layers'][number] => {
      const stack = `${module}.${name}`;
      const matrices = this.base(stack, [count, outputs, inputs], 'normal', this.formFor(inputs));
      this.merged.set(stack, () => matrices.dense());
      if (!settings[at]) return matrices.applyStack;

      if (this.adapter!.dropout || this.layout!.dora) {
        const fix = `set lora.dropout=0, or lora.exclude_modules=['*experts*']`;
        throw new InputError(`${stack} cannot be adapted with dropout or DoRA, in PEFT either\n  ${fix}`);
      }
      this.adapted.set(stack, 0);
      // PEFT wraps the module once for each adapted stack, so an earlier one lies deeper.
      const wrapper = module + '.base_layer'.repeat(settings.slice(at + 1).filter(Boolean).length);
      const { a, b, scale } = this.factors(wrapper, settings[at], inputs, outputs, 'linear', count);
      const [down, up] = [a.reshape([count, -1, inputs]), b.reshape([outputs, -1, count]).transpose([2, 0, 1])];
      this.merged.set(stack, () => matrices.dense().add(matmul(up.mul(scale), down)));
      return (x, owners) =>
        matrices.applyStack(x, owners).add(plainMatrix(up).applyStack(plainMatrix(down).applyStack(x, owners).mul(scale), owners));
    };
    return { count, layers: layers.map(layerOf) };
  }

  head(x: Tensor, outputs: number, tiedTo?: string): Tensor {
    return this.forRows().head(x, outputs, tiedTo);
  }

  embed(name: string, ids: Tensor, [rows, width]: readonly [number, number]): Tensor {
    const matrix = this.base(`${name}.weight`, [rows, width], 'normal', this.unquantized);
    const update = this.lowRank(name, rows, width, 'embedding');
    this.merged.set(`${name}.weight`, () => {
      if (!update) return matrix.dense();
      return matrix.dense().add(matmul(update.a, update.b, { transposeA: true, transposeB: true }).mul(update.scale));
    });
    if (!update) return matrix.rows(ids);
    return matrix.rows(ids).add(matmul(update.a.gather(ids, 1), update.b, { transposeA: true, transposeB: true }).mul(update.scale));
  }

  /** With `dropout`, adapters drop their inputs at the rate that is fed. */
  forRows(rows?: Tensor, dropout = false): Weights {
    const dropped = (name: string, x: Tensor): Tensor => {
      if (!dropout) return x;
      if (!rows) throw new Error(`lora.dropout needs the architecture to call forRows before it uses ${name}`);
      return dropOut(name, x, rows);
    };
    return {
      rows,
      forRows: (other) => this.forRows(other, dropout),
      get: (...args) => this.get(...args),
      embed: (...args) => this.embed(...args),
      experts: (...args) => this.experts(...args),
      linear: (name, x, outputs, { bias = false, exact = false } = {}) => {
        const form = exact ? 'float32' : this.formFor(x.size(-1));
        const y = this.adaptedProduct(name, this.base(`${name}.weight`, [outputs, x.size(-1)], 'normal', form), x, outputs, dropped);
        return bias ? y.add(this.get(`${name}.bias`, [outputs], 'zeros')) : y;
      },
      head: (x, outputs, tiedTo) => {
        const [shape, copies] = [[outputs, x.size(-1)], this.layout?.copies];
        const matrix =
          tiedTo === undefined || copies?.has(`${HEAD}.weight`)
            ? this.base(`${HEAD}.weight`, shape, 'normal', this.unquantized)
            : this.declare(`${tiedTo}.weight`, shape, 'normal', false, this.unquantized);
        // The head's rows are not told apart, so it has no dropout.
        const y = this.adaptedProduct(HEAD, matrix, x, outputs, (_, same) => same);
        const isChanged = (layer: string): boolean => this.adapted.has(layer) || copies?.has(`${layer}.weight`) === true;
        if (tiedTo !== undefined && !isChanged(HEAD) && !isChanged(tiedTo)) this.merged.delete(`${HEAD}.weight`);
        return y;
      },
    };
  }

  private get unquantized(): Form {
    return this.precision.half ?? 'float32';
  }

  private formFor(inputs: number): Form {
    return inputs % BLOCK === 0 ? (this.precision.quantization ?? this.unquantized) : this.unquantized;
  }

  private adaptedProduct(name: string, matrix: Matrix, x: Tensor, outputs: number, dropped: (name: string, x: Tensor) => Tensor): Tensor {
    const y = matrix.apply(x);
    const update = this.lowRank(name, x.size(-1), outputs, 'linear');
    this.merged.set(`${name}.weight`, () => matrix.dense());
    if (!update) return y;

    const { a, b, scale } = update;
    const kept = dropped(name, x);
    const added = matmul(matmul(kept, a, { transposeB: true }).mul(scale), b, { transposeB: true });
    const whole = (): Tensor => matrix.dense().add(matmul(b.mul(scale), a));
    this.merged.set(`${name}.weight`, whole);
    if (!this.layout!.dora) return y.add(added);

    // DoRA brings each row of the whole matrix to a length that trains. The row's own length takes no gradient.
    const magnitude = this.declare(`${PEFT_PREFIX}${name}.lora_magnitude_vector`, [outputs], 'ones', true).held;
    const stretch = (): Tensor => magnitude.div(whole().square().sum([1]).sqrt().detach());
    this.merged.set(`${name}.weight`, () => whole().mul(stretch().reshape([-1, 1])));
    const factor = stretch();
    return y.add((kept === x ? y : matrix.apply(kept)).mul(factor.sub(1))).add(added.mul(factor));
  }

  private lowRank(name: string, inputs: number, outputs: number, kind: LayerKind): LowRank | undefined {
    this.layers.add(name);
    const settings = this.layout?.layer(name);
    if (!settings) return undefined;
    this.adapted.set(name, kind === 'linear' ? inputs : 0);
    return this.factors(name, settings, inputs, outputs, kind);
  }

  /** Those of `count` experts lie in the same two matrices. */
  private factors(name: string, settings: LayerSettings, inputs: number, outputs: number, kind: LayerKind, count = 1): LowRank {
    const { rank, alpha } = settings;
    const part = (letter: string, shape: number[], init: Parameter['init']): Tensor => {
      const suffix = kind === 'linear' ? `lora_${letter}.weight` : `lora_embedding_${letter}`;
      return this.declare(`${PEFT_PREFIX}${name}.${suffix}`, shape, init, true, 'float32', rank).held;
    };
    const scale = alpha / (this.layout!.rslora ? Math.sqrt(rank) : rank);
    const [a, b] = kind === 'linear' ? ([this.adapter!.init ?? 'uniform', 'zeros'] as const) : (['zeros', 'unit'] as const);
    return { a: part('A', [count * rank, inputs], a), b: part('B', [outputs, rank * count], b), scale };
  }

  /** A tensor of the base model, or the adapter's copy of it. */
  private base(name: string, shape: readonly number[], init: Init, form: Form): Matrix {
    const copy = this.layout?.copies.get(name);
    return this.declare(copy ?? name, shape, init, copy !== undefined, form);
  }

  private declare(
    name: string,
    shape: readonly number[],
    init: Parameter['init'],
    inAdapter: boolean,
    wanted: Form = 'float32',
    rank?: number,
  ): Matrix {
    if (!this.declared.has(name)) {
      const isQuantized = wanted === this.precision.quantization;
      const form = isQuantized && (inAdapter || !this.adapter) ? this.unquantized : wanted;
      const matrix = heldMatrix(name, shape, form, this.precision.half);
      this.declared.set(name, { name, shape, init, inAdapter, rank, form, tensor: matrix.held, matrix });
    }
    return this.declared.get(name)!.matrix;
  }
}
