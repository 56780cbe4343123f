/** The tokens that survive top-k and then top-p, as in transformers. */
function candidates(logprobs: Float32Array, topK: number, topP: number): number[] {
  const cutByCount = topK > 0 && topK < logprobs.length;
  // Tokens below (1 − p)/V hold less than 1 − p between them, so none is in the nucleus and they need no sorting.
  const floor = cutByCount ? logprobs.toSorted()[logprobs.length - topK]! : Math.log((1 - topP) / logprobs.length);
  const tokens: number[] = [];
  for (let token = 0; token < logprobs.length; token++) if (logprobs[token]! >= floor) tokens.push(token);
  if (topP >= 1) return tokens;

  tokens.sort((a, b) => logprobs[b]! - logprobs[a]!);
  let wanted = topP * (cutByCount ? tokens.reduce((mass, token) => mass + Math.exp(logprobs[token]!), 0) : 1);
  let count = 0;
  do wanted -= Math.exp(logprobs[tokens[count++]!]!);
  while (wanted > 0 && count < tokens.length);
  return tokens.slice(0, count);
}

/** Turns one row of log-probabilities into a function from a uniform number to a token. */
export function inverseCdf(logprobs: Float32Array, topK: number, topP: number): (uniform: number) => number {
  if (topK === 1) {
    let best = 0;
    for (let token = 1; token < logprobs.length; token++) if (logprobs[token]! > logprobs[best]!) best = token;
    return () => best;
  }
  const tokens = candidates(logprobs, topK, topP);
  const cumulative = new Float64Array(tokens.length);
  let mass = 0;
  for (let i = 0; i < tokens.length; i++) cumulative[i] = mass += Math.exp(logprobs[tokens[i]!]!);
  return (uniform) => tokens[cumulative.findIndex((reached) => reached > uniform * mass)] ?? 0;
}
