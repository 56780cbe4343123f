import { join } from 'node:path';
import get from 'lodash/get.js';
import omitBy from 'lodash/omitBy.js';
import t from 'tap';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { recipe, summaryOf } from '../support/pocket-runs.js';

t.setTimeout(300_000);

const load = async (scale) => (await loadRecipe('mobilegym-sim2real', [`scale=${scale}`], { plugins: builtins })).config;

function differences(config) {
  const differs = ([key, source]) => ![source.paper, source.code].includes(get(config, key));
  return Object.entries(config.paper.sources)
    .filter(differs)
    .map(([key]) => key);
}

t.test('paper scale has the published values', async (t) => {
  const config = await load('paper');
  t.strictSame(differences(config), []);
  t.has(config, {
    grpo: { max_num_steps: 10, num_prompts_per_step: 12, num_generations_per_prompt: 8 },
    policy: { model_name: 'Qwen/Qwen3-VL-4B-Instruct', train_global_batch_size: 96, generation: { temperature: 0.7 } },
    clipping: { low: 0.2, high: 0.28, dual: 3 },
    kl: { plugin: 'k3', coef: 0.001 },
    optimizer: { lr: 1e-6 },
    checkpointing: { save_period: 1 },
  });
});

t.test('another reward, advantage or KL estimator counts as a difference from the paper', async (t) => {
  const overrides = ['scale=paper', 'reward=success', 'advantage=shuffled', 'kl=k1'];
  const found = differences((await loadRecipe('mobilegym-sim2real', overrides, { plugins: builtins })).config);
  for (const key of ['reward.plugin', 'advantage.plugin', 'kl.plugin']) t.ok(found.includes(key), key);
});

t.test('the small scales keep the loss and the protocol', async (t) => {
  const protocol = /^(loss|clipping|kl|lora)\.|temperature|top_p|num_generations|num_passes|global_batch/;
  for (const scale of ['laptop', 'smoke'])
    t.strictSame(
      differences(await load(scale)).filter((key) => protocol.test(key)),
      [],
      scale,
    );
});

t.test('paper scale says what is missing, before it fetches the model', async (t) => {
  const dir = JSON.stringify(join(t.testdir(), 'run'));
  await t.rejects(recipe('run', 'mobilegym-sim2real', 'scale=paper', `run.dir=${dir}`), {
    code: 2,
    stderr: /It is missing:\n {2}a checkout: .*env\.root.*scale=laptop/s,
  });
});

t.test('smoke scale has gradients, repeats itself, and does not depend on the micro-batch size', async (t) => {
  t.setTimeout(300_000);
  const root = t.testdir();
  const smoke = async (name, ...overrides) => {
    const dir = join(root, name);
    const summary = await summaryOf(dir, 'run', 'mobilegym-sim2real', 'scale=smoke', 'policy.generation.max_new_tokens=4096', ...overrides);
    const metrics = readJsonLines(dir, 'metrics.jsonl').map((line) => omitBy(line, (_, key) => key.endsWith('_seconds')));
    return { eval: summary.eval, metrics };
  };
  const first = await smoke('first');
  t.equal(first.metrics.length, 2);
  t.ok(first.metrics.every((step) => step.grad_norm > 0 && step.zero_advantage_fraction < 1 && step.optimizer_updates > 1));
  t.ok(first.eval.before.by_tag.seen_by.base.success_rate > 0.7, 'the committed base still reads the phone as it is drawn here');
  t.strictSame(await smoke('second'), first);

  const split = await smoke('split', 'policy.train_micro_batch_size=7', 'grpo.val_at_start=false', 'grpo.val_at_end=false');
  split.metrics.forEach((step, index) => t.ok(Math.abs(step.grad_norm / first.metrics[index].grad_norm - 1) < 1e-4, `step ${index + 1}`));
});
