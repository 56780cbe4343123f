import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats, integers } from '#core/tensor/data.js';
import { input } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';

/**
 * Traces `formula` and runs it on ONNX Runtime; each output comes back as a flat array.
 * An input is an array, or `{shape, data}` with optional symbolic `dims`; an Int32Array makes it an index.
 */
export async function evaluate(values, formula) {
  const feeds = {};
  const inputs = {};
  for (const [name, value] of Object.entries(values)) {
    const { data, shape = [data.length], dims = shape } = 'data' in value ? value : { data: value };
    const isIndex = data instanceof Int32Array;
    feeds[`in:${name}`] = isIndex ? integers(data, shape) : floats(data, shape);
    inputs[name] = input(`in:${name}`, dims, isIndex ? 'int32' : 'float32');
  }
  const outputs = formula(inputs);
  const runtime = new Runtime({ threads: 1 });
  const [results] = await runtime.run([{ graph: await runtime.compile(toOnnx(outputs)), feeds, fetch: Object.keys(outputs) }]);
  return Object.fromEntries(Object.entries(results).map(([name, { data }]) => [name, [...data]]));
}
