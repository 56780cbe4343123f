// The forms in which a matrix can be held, and how float32 values are brought into them and back.
import { InputError } from '../base/errors.js';
import { elementCount, floats, type FloatData, type FloatType, type TensorData, type TensorType } from './data.js';

export type Form = FloatType | 'int8' | 'int4';

/** So many neighbours in a row of a quantised matrix share a scale. */
export const BLOCK = 32;
export const BITS = { int8: 8, int4: 4 } as const;

const MAX_HALF = 65_504;

/** The tensors that hold a matrix in this form, the first under the matrix's own name. */
export function partsOf(name: string, shape: readonly number[], form: Form): (TensorType & { readonly name: string })[] {
  if (form !== 'int8' && form !== 'int4') return [{ name, shape, dtype: form }];
  const blocks = [shape[0]!, elementCount(shape.slice(1)) / BLOCK];
  return [
    { name, shape: [...blocks, (BLOCK * BITS[form]) / 8], dtype: 'uint8' },
    { name: `${name}:scales`, shape: blocks, dtype: 'float32' },
  ];
}

/** Rounds to nearest, ties to even. */
function toFloat16(name: string, data: Float32Array): Uint16Array {
  const bits = new Uint32Array(data.buffer, data.byteOffset, data.length);
  const halves = new Uint16Array(data.length);
  for (let i = 0; i < data.length; i++) {
    const size = Math.abs(data[i]!);
    if (!(size <= MAX_HALF)) throw new InputError(`${name} holds ${data[i]}, which float16 cannot\n  set policy.precision=float32`);
    const magnitude = bits[i]! & 0x7fffffff;
    // Below 2⁻¹⁴ the steps are 2⁻²⁴ wide, which is what adding ½ in float32 rounds to.
    const normal = (magnitude - 0x38000000 + 0xfff + ((magnitude >>> 13) & 1)) >>> 13;
    const half = size < 2 ** -14 ? (Math.fround(size + 0.5) - 0.5) * 2 ** 24 : normal;
    halves[i] = ((bits[i]! >>> 16) & 0x8000) | half;
  }
  return halves;
}

/** Rounds to nearest, ties to even. */
function toBfloat16(data: Float32Array): Uint16Array {
  const bits = new Uint32Array(data.buffer, data.byteOffset, data.length);
  const halves = new Uint16Array(data.length);
  for (let i = 0; i < bits.length; i++) {
    halves[i] = Number.isNaN(data[i]) ? 0x7fc0 : (bits[i]! + 0x7fff + ((bits[i]! >>> 16) & 1)) >>> 16;
  }
  return halves;
}

function fromFloat16(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25);
}

/** As float32. The halves may lie in the second half of `into`: no write reaches one that is still to be read. */
export function widened(tensor: TensorData, into?: Float32Array): FloatData {
  if (tensor.dtype === 'float32') return tensor as FloatData;
  const halves = tensor.data as Uint16Array;
  const data = into ?? new Float32Array(halves.length);
  const bits = new Int32Array(data.buffer, data.byteOffset, data.length);
  if (tensor.dtype === 'bfloat16') for (let i = 0, count = halves.length; i < count; i++) bits[i] = halves[i]! << 16;
  else for (let i = 0; i < halves.length; i++) data[i] = fromFloat16(halves[i]!);
  return floats(data, tensor.shape);
}

/** value ≈ (code − 2^(bits−1)) × scale, where a block's largest value is exact. A byte's low half is the earlier 4-bit code. */
function quantize(data: Float32Array, bits: number): [codes: Uint8Array, scales: Float32Array] {
  const [codes, scales] = [new Uint8Array((data.length * bits) / 8), new Float32Array(data.length / BLOCK)];
  const zero = 1 << (bits - 1);
  for (let block = 0, start = 0; block < scales.length; block++, start += BLOCK) {
    let largest = 0;
    for (let i = start; i < start + BLOCK; i++) if (Math.abs(data[i]!) > Math.abs(largest) || Number.isNaN(data[i])) largest = data[i]!;
    scales[block] = largest / -zero;
    const inverse = largest === 0 ? 0 : -zero / largest;
    for (let i = start; i < start + BLOCK; i++) {
      const code = Math.min(2 * zero - 1, (data[i]! * inverse + zero + 0.5) | 0);
      if (bits === 8) codes[i] = code;
      else codes[i >>> 1]! |= code << (4 * (i & 1));
    }
  }
  return [codes, scales];
}

/** The values of `partsOf`, by name. */
export function compact(name: string, tensor: FloatData, form: Form): [string, TensorData][] {
  const { shape, data } = tensor;
  if (form === 'float32') return [[name, tensor]];
  if (form === 'float16') return [[name, { shape, dtype: form, data: toFloat16(name, data) }]];
  if (form === 'bfloat16') return [[name, { shape, dtype: form, data: toBfloat16(data) }]];
  const [codes, scales] = quantize(data, BITS[form]);
  const [first, second] = partsOf(name, shape, form);
  return [[name, { shape: first!.shape, dtype: 'uint8', data: codes }], [second!.name, floats(scales, second!.shape)]];
}
