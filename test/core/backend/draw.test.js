import { readFileSync } from 'node:fs';
import t from 'tap';
import { inverseCdf } from '#core/backend/draw.js';

const cases = JSON.parse(readFileSync(new URL('../../oracle/golden/warpers.json', import.meta.url), 'utf8'));

/** Evenly spaced uniforms give each token its probability to within 1/DRAWS. */
const DRAWS = 50_000;

for (const { logits, settings, probabilities } of cases) {
  t.test(`as transformers' warpers: ${JSON.stringify(settings)}, logits from ${logits[0]}`, async (t) => {
    const scaled = logits.map((logit) => (logit - Math.max(...logits)) / settings.temperature);
    const logTotal = Math.log(scaled.reduce((sum, value) => sum + Math.exp(value), 0));
    const pick = inverseCdf(Float32Array.from(scaled, (value) => value - logTotal), settings.topK, settings.topP);
    const shares = logits.map(() => 0);
    for (let i = 0; i < DRAWS; i++) shares[pick((i + 0.5) / DRAWS)] += 1 / DRAWS;
    t.ok(shares.every((share, token) => Math.abs(share - probabilities[token]) <= 2 / DRAWS), 'probabilities', { shares, probabilities });
    t.ok([0, 1 - 2 ** -32].every((uniform) => probabilities[pick(uniform)] > 0), 'the extreme uniforms give tokens that were kept');
  });
}
