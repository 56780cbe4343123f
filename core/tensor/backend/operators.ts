// ONNX operators whose kernel is a JavaScript function: the runtime's struct `OrtCustomOp`, filled with koffi's callbacks.
import koffi from 'koffi';
import { messageOf } from '../../base/errors.js';
import type { DataType } from '../data.js';
import { OWN_DOMAIN, TYPES } from '../onnx.js';
import { hostMemory, type Ort, type Pointer } from './c-api.js';

/** One run of a node. Addresses are on the device. */
export interface OperatorContext {
  readonly inputs: readonly Pointer[];
  shapeOf(input: number): readonly number[];
  output(index: number, shape: readonly number[]): Pointer;
}

export interface Operator {
  readonly inputs: readonly DataType[];
  readonly outputs: readonly DataType[];
  /** What it throws becomes the run's error. */
  compute(context: OperatorContext): void;
}

/** The first version of the struct in which a kernel can fail. Later fields stay null. */
const STRUCT = { version: 16n, fields: 32 };

function callback<Args extends unknown[]>(body: (...args: Args) => unknown, result: string, ...args: string[]): Pointer {
  return koffi.register(body, koffi.pointer(koffi.proto(result, args))) as unknown as Pointer;
}

/** The operators' domain, to add to a session's options. It is never freed. */
export function defineOperators(ort: Ort, provider: string, operators: Readonly<Record<string, Operator>>): Pointer {
  const { api } = ort;
  const lasting = (bytes: Uint8Array): Pointer => {
    const address = api.AllocatorAlloc(ort.hostAllocator, bytes.length);
    new Uint8Array(hostMemory(address, bytes.length)).set(bytes);
    return address;
  };
  const constant = (value: unknown, type: string): Pointer => callback(() => value, type, 'void *');
  const text = (value: string): Pointer => constant(lasting(Buffer.from(`${value}\0`)), 'void *');
  const byIndex = (value: (index: number) => number): Pointer =>
    callback((_: Pointer, index: number) => value(Number(index)), 'int', 'void *', 'size_t');
  const typed = (types: readonly DataType[]): Pointer[] => [byIndex((index) => TYPES[types[index]!]), constant(types.length, 'size_t')];

  const domain = api.CreateCustomOpDomain(OWN_DOMAIN);
  for (const [name, { inputs, outputs, compute }] of Object.entries(operators)) {
    const run = (_: Pointer, context: Pointer): Pointer | null => {
      try {
        const values = inputs.map((_type, index) => api.KernelContext_GetInput(context, index));
        compute({
          inputs: values.map((value) => api.GetTensorMutableData(value)),
          shapeOf: (index) => ort.typeOf(values[index]!).shape,
          output: (index, shape) =>
            api.GetTensorMutableData(api.KernelContext_GetOutput(context, index, BigInt64Array.from(shape, BigInt), shape.length)),
        });
        return null;
      } catch (error) {
        return ort.failure(messageOf(error));
      }
    };
    // A kernel has no state, so the operator stands for it.
    const create = (operator: Pointer, _api: Pointer, _info: Pointer, into: Pointer): null => {
      koffi.encode(into, 'void *', operator);
      return null;
    };
    const fields = new BigUint64Array(STRUCT.fields);
    fields.set([
      ...[STRUCT.version, 0n, text(name), text(provider), ...typed(inputs), ...typed(outputs)],
      ...[0n, callback(() => undefined, 'void', 'void *')], // KernelCompute, KernelDestroy
      ...[0, 0, 0].map((value) => byIndex(() => value)), // Each input and output is required, and lies on the device.
      ...[1, 0, 1, 0].map((value) => constant(value, 'int')), // None is variadic.
      callback(create, 'void *', 'void *', 'void *', 'void *', 'void *'),
      callback(run, 'void *', 'void *', 'void *'),
    ]);
    api.CustomOpDomain_Add(domain, lasting(new Uint8Array(fields.buffer)));
  }
  return domain;
}
