// A CPU on which the real launchers of core/tensor/backend/kernels.ts start plain JavaScript in place of each kernel. It takes the
// arguments' order from attention.py, and computes only the rows that the grid covers.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import range from 'lodash/range.js';
import { hostMemory, Ort } from '#core/tensor/backend/c-api.js';
import { attentionOperators } from '#core/tensor/backend/kernels.js';
import { defineOperators } from '#core/tensor/backend/operators.js';
import { RoundingRuntime } from './emitted.js';

const file = (name) => readFileSync(new URL(`../../core/tensor/backend/kernels/${name}`, import.meta.url));
const COMPILED = Object.values(JSON.parse(gunzipSync(file('attention.json.gz')))).flatMap(Object.values);
const argumentsOf = (entry) => new RegExp(`def ${entry}\\(([^:]*),\\s+D:`).exec(file('attention.py'))[1].match(/\w+/g);

const at = (Type, address, index, length = 1) =>
  new Type(hostMemory(address + BigInt(index * length * Type.BYTES_PER_ELEMENT), length * Type.BYTES_PER_ELEMENT));
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

function kernelsOver({ Q, K, V, COUNTS, KEYS, FROM, TO, RANGES, OUT, LSE, DOUT, DELTA, DQ, DK, DV, ...sizes }, [tiles, keyHeads], rows) {
  const { width, span, group, tokens } = sizes;
  const [size, scale] = [8 * sizes.eighths, (8 * sizes.eighths) ** -0.5];
  const half = (base, row) => new Float32Array(Uint32Array.from(at(Uint16Array, base, row, size), (bits) => bits << 16).buffer);
  const mix = (vectors, weights) => Float32Array.from(range(size), (d) => dot(weights, vectors.map((vector) => vector[d])));
  const score = (query, key) => scale * dot(half(Q, query), half(K, key));
  const share = (query, key) => Math.exp(score(query, key) - at(Float32Array, LSE, query)[0]);
  const slope = (query, key) => scale * share(query, key) * (dot(half(DOUT, query), half(V, key)) - at(Float32Array, DELTA, query)[0]);
  const eachQuery = (body) => {
    for (const block of range(tiles / Math.ceil((width * group) / rows))) {
      const [keys, from, to] = [KEYS, FROM, TO].map((table) => at(Int32Array, table, block, span));
      for (const query of range(width)) {
        const seen = range(Number(at(BigInt64Array, COUNTS, block)[0])).filter((entry) => from[entry] <= query && query < to[entry]);
        for (const head of range(keyHeads * group)) {
          body((block * width + query) * keyHeads * group + head, seen.map((entry) => keys[entry] * keyHeads + Math.floor(head / group)));
        }
      }
    }
  };
  return {
    forward: () =>
      eachQuery((query, keys) => {
        const powers = keys.map((key) => Math.exp(score(query, key)));
        const total = powers.reduce((sum, power) => sum + power, 0);
        const mixed = mix(keys.map((key) => half(V, key)), powers.map((power) => power / total));
        at(Uint16Array, OUT, query, size).set(new Uint32Array(mixed.buffer).map((bits) => (bits + 0x8000) >>> 16));
        at(Float32Array, LSE, query)[0] = Math.log(total);
      }),
    backward_q: () =>
      eachQuery((query, keys) => {
        at(Float32Array, DELTA, query)[0] = dot(half(DOUT, query), half(OUT, query));
        at(Float32Array, DQ, query, size).set(mix(keys.map((key) => half(K, key)), keys.map((key) => slope(query, key))));
      }),
    backward_kv() {
      for (const key of range(Math.min(tokens, tiles * rows) * keyHeads)) {
        const queries = range(...at(Int32Array, RANGES, Math.floor(key / keyHeads), 2), 1).flatMap((token) =>
          range(group).map((head) => (token * keyHeads + (key % keyHeads)) * group + head),
        );
        at(Float32Array, DK, key, size).set(mix(queries.map((query) => half(Q, query)), queries.map((query) => slope(query, key))));
        at(Float32Array, DV, key, size).set(mix(queries.map((query) => half(DOUT, query)), queries.map((query) => share(query, key))));
      }
    },
  };
}

export class EmulatingRuntime extends RoundingRuntime {
  launches = 0;

  /** `change` may alter a launch's arguments, as a faulty kernel would read them. */
  constructor(change = (args) => args) {
    super({ threads: 1 });
    const cuda = {
      cuModuleLoadData: (into, text) => (into[0] = COMPILED.find(({ ptx }) => ptx === text)),
      cuModuleGetFunction: (into, module) => (into[0] = { ...module, names: argumentsOf(module.entry) }),
      cuFuncSetAttribute: () => undefined,
      cuLaunchKernel: ({ entry, rows, names }, x, y, ...rest) => {
        const values = names.map((name, index) => {
          const [value] = at(BigUint64Array, at(BigUint64Array, rest.at(-2), index)[0], 0);
          return [name, /^[A-Z]/.test(name) ? value : Number(value)];
        });
        this.launches++;
        kernelsOver(change(Object.fromEntries(values)), [x, y], rows)[entry]();
      },
    };
    const domain = defineOperators(Ort.load(), 'CPUExecutionProvider', attentionOperators(cuda, 0n));
    this.provider.attach = (options) => Ort.load().api.AddCustomOpDomain(options, domain);
  }
}
