// Three updates on one batch against TRL's GRPOTrainer, from a recipe file through the plugin graph and `learn`.
// The expected values come from test/oracle/grpo.py.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { definePlugin } from '#core/plugin/define.js';
import { Graph } from '#core/plugin/graph.js';
import { loadRecipe } from '#core/recipe/load.js';
import { learn } from '#core/train/learn.js';
import { builtins } from '#plugins/index.js';
import { agree, agreeByName } from '../../support/agree.js';
import { goldenPath, readJson, readTensors, savedTensors, temporaryFolder } from '../../support/golden.js';

const golden = readJson(goldenPath('grpo', 'cases.json'));
const adapterDir = goldenPath(golden.checkpoint, 'adapter');

const AGGREGATIONS = { dapo: 'token-mean', cispo: 'token-mean', grpo: 'seq-mean-token-mean', dr_grpo: 'constant-normalized' };

function clippingFor({ loss_type, importance_sampling_level: level, epsilon: low, epsilon_high: high, delta: dual = null }) {
  if (loss_type === 'cispo') return { plugin: 'cispo', low: 1, high: high - 1 };
  return { plugin: level === 'sequence' ? 'gspo' : 'asymmetric', low, high, dual };
}

/** The batch is given, so nothing is played. */
const idle = (slot) =>
  definePlugin({ slot, name: 'idle', schema: { type: 'object', properties: {} }, create: () => ({ observes: [], actions: [] }) });

const episodes = golden.episodes.map(({ group, prompt, reply, reward }) => ({
  group,
  score: { value: reward },
  turns: [{ prompt: { tokens: prompt, images: [] }, reply: { tokens: reply, logprobs: [] } }],
}));

function recipeFor({ settings, adapter }, microBatchSize) {
  const { r: rank, lora_alpha: alpha, target_modules } = readJson(adapterDir, 'adapter_config.json');
  const scale = settings.scale_rewards;
  return {
    recipe: 1,
    env: 'idle',
    agent: 'idle',
    backend: { plugin: 'onnx', threads: 1 },
    grpo: { num_generations_per_prompt: settings.num_generations, num_passes: settings.num_iterations },
    policy: {
      model_name: goldenPath(golden.checkpoint),
      max_grad_norm: settings.max_grad_norm,
      train_micro_batch_size: microBatchSize,
      generation: { temperature: settings.temperature, max_new_tokens: settings.max_completion_length },
    },
    loss: { aggregation: AGGREGATIONS[settings.loss_type], entropy_coef: settings.entropy_coef ?? 0 },
    advantage: { plugin: 'grpo', epsilon: 1e-4, normalize: scale !== 'none', std_over: scale === 'batch' ? 'batch' : 'group' },
    clipping: clippingFor(settings),
    kl: { plugin: 'k3', coef: settings.beta, importance_weight: settings.use_bias_correction_kl ? 'ratio' : 'none' },
    lora: adapter ? { plugin: 'standard', rank, alpha, target_modules } : 'none',
    optimizer: {
      plugin: 'adamw',
      lr: settings.learning_rate,
      betas: [settings.adam_beta1, settings.adam_beta2],
      eps: settings.adam_epsilon,
      weight_decay: settings.weight_decay,
      exempt_norms_and_biases: true,
    },
  };
}

async function start(t, variant, microBatchSize) {
  const file = join(temporaryFolder(t), 'recipe.yaml');
  writeFileSync(file, JSON.stringify(recipeFor(variant, microBatchSize)));
  const { config, plugins } = await loadRecipe(file, [], { plugins: [...builtins, idle('env'), idle('agent')] });
  const graph = new Graph(config, plugins, () => openModel(config.policy.model_name));
  t.teardown(() => graph.dispose());
  const slots = await graph.build();
  await graph.start();
  const files = graph.modelFiles;
  const chat = await loadChatFormat(files, { chatTemplateKwargs: {} });
  const parts = { ...slots, files, chat, architecture: slots.model.architecture, seed: 0 };
  return { config, slots, policy: await loadPolicy({ ...parts, adapterDir: variant.adapter ? adapterDir : undefined }) };
}

/** ‖ours − theirs‖ / ‖theirs − start‖. A step is small beside the weights, so this is the stricter measure. */
function stepError(ours, theirs, before) {
  let [error, step] = [0, 0];
  for (const [name, { data }] of theirs) {
    data.forEach((value, at) => {
      error += (ours.get(name).data[at] - value) ** 2;
      step += (value - before.get(name).data[at]) ** 2;
    });
  }
  return Math.sqrt(error / step);
}

for (const [index, [name, variant]] of Object.entries(golden.variants).entries()) {
  // TRL took the batch whole.
  const microBatchSize = [5, episodes.length, 1][index % 3];

  t.test(`${name}, in micro-batches of ${microBatchSize}`, async (t) => {
    const { config, slots, policy } = await start(t, variant, microBatchSize);
    const weights = () => savedTensors(t, policy, variant.adapter ? 'adapter_model.safetensors' : 'model.safetensors');
    const history = [await weights()];
    const update = async (settings) => {
      const result = await policy.update(settings);
      history.push(await weights());
      return result;
    };
    const advantages = slots.advantage.estimate(episodes, new Random('unused'));
    const learned = await learn({ config, policy: { ...policy, update }, objective: slots.objective }, episodes, advantages, 1);

    const column = (updates, key) => updates.map((entry) => entry[key]);
    agree(t, column(learned.updates, 'loss'), column(variant.updates, 'loss'), 'losses');
    agree(t, column(learned.updates, 'gradNorm'), column(variant.updates, 'gradNorm'), 'gradient norms');
    for (const step of [1, 2, 3]) {
      const expected = readTensors(goldenPath('grpo', `${name}.safetensors`), `${step}/`);
      agreeByName(t, history[step], expected, `weights after update ${step}`);
      const error = stepError(history[step], expected, history[0]);
      t.ok(error <= 1e-4, `their change: relative error ${error.toExponential(1)}`);
    }

    const mean = (key) => column(variant.updates, key).reduce((sum, value) => sum + value) / variant.updates.length;
    agree(t, [learned.metrics.kl], [mean('kl')], 'logged KL');
    // TRL does not count the tokens that only the dual clip holds, counts GSPO's by sample, and CISPO's only where A > 0.
    if (variant.settings.delta || config.clipping.plugin !== 'asymmetric') return;
    agree(t, [learned.metrics.clip_fraction], [mean('clippedLow') + mean('clippedHigh')], 'clip fraction');
  });
}
