// Sampling in 8-bit integers, against the same policy in float32.
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../../support/counter-recipe.js';
import { greedy, joined, openPolicy, requestsFor } from '../../../support/golden.js';

const MODEL = 'bundled:tiny-llama';
const lora = { adapter: { rank: 2, alpha: 4, targetModules: ['q_proj'] } };
const PASS = { temperature: 1, microBatchSize: 4 };

t.test('a reply has nearly the exact log-probabilities, and the trainer has exactly those', async (t) => {
  const [exact, rounded] = await Promise.all([false, true].map((samplesInIntegers) => openPolicy(MODEL, { lora, samplesInIntegers })));
  const prompts = await Promise.all(['tap', 'go back twice'].map((content) => exact.chat.prompt([{ role: 'user', content }])));
  const replies = await rounded.generate(requestsFor(prompts), greedy(8));
  const sequences = prompts.map((prompt, at) => ({ prompt, reply: replies[at].tokens }));
  const expected = joined(await exact.logprobs(sequences, 'current', PASS));
  const gap = Math.max(...joined(replies.map(({ logprobs }) => logprobs)).map((value, at) => Math.abs(value - expected[at])));
  t.ok(gap > 1e-5 && gap < 0.1, `the largest gap is ${gap}`);
  t.strictSame(joined(await rounded.logprobs(sequences, 'current', PASS)), expected);
});

t.test('a recipe turns it on, and is told where that does nothing', async (t) => {
  const root = t.testdir();
  const file = writeCounterRecipe(root, {
    grpo: { max_num_steps: 1, num_prompts_per_step: 1, val_at_start: false, val_at_end: false },
    policy: { from_scratch: false },
    loss: { entropy_coef: 1 },
  });
  const train = (name, ...overrides) => run(file, [`run.dir='${join(root, name)}'`, ...overrides], { plugins: counterPlugins() });
  const { dir } = await train('rounded', 'lora=standard', 'policy.generation.quantization=int8', 'sampler.importance_cap=3');
  const [{ logprob_gap: gap }] = readJsonLines(dir, 'metrics.jsonl');
  t.ok(gap > 1e-5 && gap < 0.1, `the mean gap is ${gap}`);
  t.match((await train('all', 'policy.generation.quantization=int8')).summary.warnings.join(), /with lora=none there are none/);
});
