// What crosses the bus in a step that trains all weights.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { definePlugin, run } from 'recipe-rl';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../support/counter-recipe.js';
import { writeModelFiles } from '../support/published-models.js';
import { standInCounts } from './stand-in.js';

const SIZES = { hidden_size: 256, intermediate_size: 1024, num_hidden_layers: 2, num_attention_heads: 4, vocab_size: 512 };
const MOST = 0.05;

export async function checkTraffic(machine) {
  const dir = machine.folder();
  const model = writeModelFiles(join(dir, 'model'), { config: { model_type: 'llama', ...SIZES } });
  const seen = [];
  const plugin = (slot, made) => definePlugin({ slot, name: 'traffic', schema: {}, create: () => made });
  const plugins = [
    ...counterPlugins(),
    plugin('advantage', { estimate: (episodes) => episodes.map((_, at) => (at % 2) - 0.5) }),
    plugin('guard', { watch: () => void (machine.isStandIn && seen.push(standInCounts())) }),
  ];
  const file = writeCounterRecipe(dir, {
    grpo: { max_num_steps: 3, num_prompts_per_step: 1, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false },
    policy: { model_name: model, generation: { max_new_tokens: 4 } },
    backend: { device: machine.device, threads: 0 },
    kl: 'k3',
    advantage: 'traffic',
  });
  await run(file, [`run.dir='${join(dir, 'run')}'`, 'guard=[traffic]'], { plugins });

  const weights = statSync(join(dir, 'run/checkpoints/step-3/model.safetensors')).size;
  const share = (bytes) => `${bytes} bytes, ${((100 * bytes) / weights).toFixed(2)}% of the weights`;
  const [, { bytes_to_device: up, bytes_from_device: down, computed_samples: samples }] = readJsonLines(dir, 'run', 'metrics.jsonl');
  machine.check(
    up > 0 && down > 0 && samples > 0 && up + down < MOST * weights,
    `the second step moves ${share(up + down)}, by its metrics`,
  );
  if (!machine.isStandIn) return;
  const [toDevice, fromDevice, launches] = ['toDevice', 'fromDevice', 'launches'].map((count) => seen[1][count] - seen[0][count]);
  const moved = toDevice + fromDevice;
  machine.check(moved >= up + down && moved < MOST * weights, `and ${share(moved)}, by the calls to CUDA, which has ${launches} launches`);
}
