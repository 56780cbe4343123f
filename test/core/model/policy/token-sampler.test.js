import t from 'tap';
import { LOGITS, TokenSampler } from '#core/model/policy/token-sampler.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import { agree } from '../../../support/agree.js';
import { goldenPath, logSoftmax, readJson } from '../../../support/golden.js';

/** Evenly spaced uniforms give each token its probability to within 1/DRAWS. */
const DRAWS = 2000;

async function draw(logits, settings, uniforms) {
  const runtime = new Runtime({ threads: 1 });
  await runtime.put({ [LOGITS]: floats(logits, [1, logits.length]) });
  const [drawn] = await runtime.run([await new TokenSampler(runtime, logits.length).call(settings, uniforms.map(() => 0), uniforms)]);
  return { tokens: [...drawn.token.data], logprobs: [...drawn.logprob.data] };
}

for (const { logits, settings, probabilities } of readJson(goldenPath('warpers.json'))) {
  t.test(`as transformers' warpers: ${JSON.stringify(settings)}, logits from ${logits[0]}`, async (t) => {
    const uniforms = Array.from({ length: DRAWS }, (_, i) => (i + 0.5) / DRAWS);
    const { tokens, logprobs } = await draw(logits, settings, [...uniforms, 0, 1 - 2 ** -32]);
    const shares = logits.map(() => 0);
    for (const token of tokens.slice(0, DRAWS)) shares[token] += 1 / DRAWS;
    t.ok(shares.every((share, token) => Math.abs(share - probabilities[token]) <= 2 / DRAWS), 'probabilities', { shares, probabilities });
    t.ok(tokens.every((token) => probabilities[token] > 0), 'even the extreme uniforms give tokens that were kept');
    const all = logSoftmax(logits.map((logit) => logit - Math.max(...logits)), settings.temperature);
    agree(t, logprobs, tokens.map((token) => all[token]), 'log-probabilities are those before the cuts');
  });
}

const plain = { temperature: 1, topK: 0, topP: 1 };

t.test("the rare tokens after a likely one keep their share of Qwen's vocabulary", async (t) => {
  // Each is too rare to change a float32 sum that holds the first. Together they have 0.3%.
  const logits = Array(151_936).fill(Math.log(2e-8)).with(0, 0);
  const total = 1 + 2e-8 * 151_935;
  const wanted = [30_000, 90_000, 150_000];
  const { tokens } = await draw(logits, plain, wanted.map((token) => (1 + 2e-8 * token) / total));
  t.ok(tokens.every((token, at) => Math.abs(token - wanted[at]) < 1000), 'they are drawn where they lie', { tokens });
});

t.test('greedy decoding takes the first of the best, and damage shows', async (t) => {
  t.strictSame((await draw([0, 3, 3, 2.9999, 1], { ...plain, temperature: 0 }, [0, 0.5, 0.99])).tokens, [1, 1, 1]);
  for (const bad of [NaN, Infinity]) t.notOk(Number.isFinite((await draw([0, bad, 1, 2], plain, [0.5])).logprobs[0]), `a logit of ${bad}`);
});
