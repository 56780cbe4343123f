// Launches the fused attention of kernels/attention.py, as the two operators that core/tensor/fused-attention.ts traces.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import koffi from 'koffi';
import mapValues from 'lodash/mapValues.js';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import { packageRoot } from '../../base/paths.js';
import { hostMemory, type Pointer } from './c-api.js';
import { made, type Cuda } from './cuda-api.js';
import type { Operator, OperatorContext } from './operators.js';

interface Compiled {
  readonly entry: string;
  /** Of queries or keys, for one block of threads. */
  readonly rows: number;
  readonly threads: number;
  readonly sharedBytes: number;
  /** Triton adds some of its own, which these kernels do not read. */
  readonly parameters: number;
  readonly ptx: string;
}

type Grid = readonly [tiles: number, keyHeads: number];

interface Kernel {
  readonly rows: number;
  launch(grid: Grid, ...args: (Pointer | number)[]): void;
}

type Kernels<T> = Readonly<Record<'forward' | 'decode' | 'backward_q' | 'backward_kv', T>>;

/** CUDA's number for a kernel's limit of shared memory. */
const MAX_SHARED_BYTES = 8;
/** With fewer blocks of threads than this, a GPU is partly idle, and `decode`'s smaller tiles fill it better. */
const BUSY_GRID = 128;

/** By the largest head that they take. */
const compiled = once((): Record<string, Kernels<Compiled>> => {
  return JSON.parse(gunzipSync(readFileSync(join(packageRoot, 'core/tensor/backend/kernels/attention.json.gz'))).toString());
});

function loadKernel(cuda: Cuda, stream: Pointer, { entry, rows, threads, sharedBytes, parameters, ptx }: Compiled): Kernel {
  const module = made((into) => cuda.cuModuleLoadData(into, ptx));
  const handle = made((into) => cuda.cuModuleGetFunction(into, module, entry));
  cuda.cuFuncSetAttribute(handle, MAX_SHARED_BYTES, sharedBytes);
  // The driver takes the address of each argument. The values come first, and their addresses after them.
  const start = koffi.alloc('uint64_t', 2 * parameters) as unknown as Pointer;
  const cells = new BigUint64Array(hostMemory(start, 16 * parameters)).fill(0n);
  for (let at = 0; at < parameters; at++) cells[parameters + at] = start + BigInt(8 * at);
  return {
    rows,
    launch([x, y], ...args) {
      cells.set(args.map(BigInt));
      cuda.cuLaunchKernel(handle, x, y, 1, threads, 1, 1, sharedBytes, stream, start + BigInt(8 * parameters), null);
    },
  };
}

/** What the shapes of a node's inputs say. */
class Sizes {
  readonly tokens: number;
  readonly keyHeads: number;
  readonly size: number;
  /** The query heads that share a key head. */
  readonly group: number;
  /** A block's queries, and the entries of its table. */
  readonly width: number;
  readonly span: number;
  /** Each kernel's last arguments. */
  readonly ofHeads: readonly number[];
  /** The shapes of results. */
  readonly queries: readonly number[];
  readonly keys: readonly number[];
  readonly perHead: readonly number[];

  constructor({ shapeOf }: OperatorContext) {
    const [[tokens, columns], [rows, keyHeads, size]] = [shapeOf(0) as [number, number], shapeOf(1) as [number, number, number]];
    [this.tokens, this.keyHeads, this.size, this.group] = [tokens, keyHeads, size, columns / size / keyHeads];
    [this.width, this.span, this.ofHeads] = [shapeOf(7)[0]!, shapeOf(4)[2]!, [this.group, size / 8]];
    [this.queries, this.keys, this.perHead] = [[tokens, columns], [rows, keyHeads * size], [tokens, columns / size]];
  }

  overQueries({ rows }: Kernel): Grid {
    return [(this.tokens / this.width) * Math.ceil((this.width * this.group) / rows), this.keyHeads];
  }

  overKeys({ rows }: Kernel): Grid {
    return [Math.ceil(this.tokens / rows), this.keyHeads];
  }
}

export function attentionOperators(cuda: Cuda, stream: Pointer): Record<string, Operator> {
  const kernelsFor = memoize((size: number): Kernels<Kernel> => {
    const [, kernels] = Object.entries(compiled()).find(([largest]) => size <= Number(largest))!;
    return mapValues(kernels, (kernel) => loadKernel(cuda, stream, kernel));
  });

  // q, k and v; the four tables; and one whose length is a block's, which no kernel reads.
  const inputs = ['bfloat16', 'bfloat16', 'bfloat16', 'int64', 'int32', 'int32', 'int32', 'int32'] as const;
  return {
    FusedAttention: {
      inputs,
      outputs: ['bfloat16', 'float32'],
      compute(context) {
        const sizes = new Sizes(context);
        const { forward, decode } = kernelsFor(sizes.size);
        const [tiles, keyHeads] = sizes.overQueries(forward);
        const kernel = 2 * sizes.width * sizes.group <= forward.rows || tiles * keyHeads < BUSY_GRID ? decode : forward;
        const outputs = [context.output(0, sizes.queries), context.output(1, sizes.perHead)];
        kernel.launch(sizes.overQueries(kernel), ...context.inputs.slice(0, 7), ...outputs, sizes.width, sizes.span, ...sizes.ofHeads);
      },
    },
    FusedAttentionGradient: {
      inputs: [...inputs, 'bfloat16', 'float32', 'bfloat16', 'int32'],
      outputs: ['float32', 'float32', 'float32', 'float32'],
      compute(context) {
        const sizes = new Sizes(context);
        const { queries, keys, width, span, ofHeads } = sizes;
        const { backward_q: forQueries, backward_kv: forKeys } = kernelsFor(sizes.size);
        const [dq, dk, dv, delta] = [queries, keys, keys, sizes.perHead].map((shape, index) => context.output(index, shape));
        const [qkv, tables, [out, lse, dout, ranges]] = [context.inputs.slice(0, 3), context.inputs.slice(3, 7), context.inputs.slice(8)];
        forQueries.launch(sizes.overQueries(forQueries), ...qkv, ...tables, out!, lse!, dout!, dq!, delta!, width, span, ...ofHeads);
        forKeys.launch(sizes.overKeys(forKeys), ...qkv, ranges!, lse!, dout!, delta!, dk!, dv!, sizes.tokens, ...ofHeads);
      },
    },
  };
}
