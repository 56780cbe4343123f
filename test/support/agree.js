/** The largest difference, as a share of the largest expected magnitude. Infinite if the lengths differ or a value is NaN. */
export function relativeError(actual, expected) {
  if (actual?.length !== expected.length) return Infinity;
  let difference = 0;
  let scale = 0;
  for (let i = 0; i < expected.length; i++) {
    difference = Math.max(difference, Math.abs(actual[i] - expected[i]));
    scale = Math.max(scale, Math.abs(expected[i]));
  }
  if (Number.isNaN(difference)) return Infinity;
  return difference === 0 ? 0 : difference / scale;
}

export function agree(t, actual, expected, what, tolerance = 1e-4) {
  const error = relativeError(actual, expected);
  t.ok(error <= tolerance, `${what}: relative error ${error.toExponential(1)}`);
}

/** Two maps of named tensors have the same names and shapes, and each tensor agrees on its own scale; one of zeros, on the largest. */
export function agreeByName(t, actual, expected, what, tolerance = 1e-4) {
  const shapes = (tensors) => Object.fromEntries([...tensors].map(([name, { shape }]) => [name, shape]));
  t.strictSame(shapes(actual), shapes(expected), `${what}: names and shapes`);
  const largest = (data = [Infinity]) => data.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const scale = Math.max(...[...expected.values()].map(({ data }) => largest(data)));
  const errorOf = (found, data) => (largest(data) === 0 && scale > 0 ? largest(found) / scale : relativeError(found, data));
  const errors = [...expected].map(([name, { data }]) => [name, errorOf(actual.get(name)?.data, data)]);
  const worst = Math.max(...errors.map(([, error]) => error));
  const beyond = Object.fromEntries(errors.filter(([, error]) => !(error <= tolerance)));
  t.strictSame(beyond, {}, `${what}: worst relative error of ${errors.length} tensors ${worst.toExponential(1)}`);
}
