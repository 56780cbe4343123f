// Tensors that have values, on the host: what is fed to a graph and fetched from it.
export type HalfType = 'float16' | 'bfloat16';
export type FloatType = 'float32' | HalfType;
export type DataType = FloatType | 'int32' | 'int64' | 'uint8' | 'bool';

/** The size of an element. */
export const BYTES: Readonly<Record<DataType, number>> = { float32: 4, float16: 2, bfloat16: 2, int32: 4, int64: 8, uint8: 1, bool: 1 };

export interface TensorType {
  readonly shape: readonly number[];
  readonly dtype: DataType;
}

/** A tensor's values, row-major. A `Uint16Array` holds the bits of a half type. */
export interface TensorData extends TensorType {
  readonly data: Float32Array | Int32Array | BigInt64Array | Uint8Array | Uint16Array;
}

export interface FloatData extends TensorData {
  readonly data: Float32Array;
}

/** A graph's inputs, by name. */
export type Feeds = Readonly<Record<string, TensorData>>;

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((total, size) => total * size, 1);
}

export function byteCount({ shape, dtype }: TensorType): number {
  return elementCount(shape) * BYTES[dtype];
}

export function bytesOf({ data }: Pick<TensorData, 'data'>): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

/** The tensor whose values are in `buffer`, which is not copied. */
export function tensorIn(buffer: ArrayBuffer, { shape, dtype }: TensorType): TensorData {
  return { shape, dtype, data: new ARRAYS[dtype](buffer, 0, elementCount(shape)) };
}

export function floats(values: ArrayLike<number>, shape: readonly number[] = [values.length]): FloatData {
  return { shape, dtype: 'float32', data: values instanceof Float32Array ? values : Float32Array.from(values) };
}

export function integers(values: ArrayLike<number>, shape: readonly number[] = [values.length]): TensorData {
  return { shape, dtype: 'int32', data: values instanceof Int32Array ? values : Int32Array.from(values) };
}

export function longs(values: readonly number[], shape: readonly number[] = [values.length]): TensorData {
  return { shape, dtype: 'int64', data: BigInt64Array.from(values, BigInt) };
}

export function scalar(value: number): FloatData {
  return floats([value], []);
}
