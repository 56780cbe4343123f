// A run at Qwen3-VL-2B's widths, with random weights, on real screenshots. It needs 12 GB of memory and 5 GB of disk.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { decodeImage } from '#core/model/images/image.js';
import { readJsonLines, transcript } from '../support/counter-recipe.js';
import { readTensors, temporaryFolder } from '../support/golden.js';
import { PUBLISHED, writeModelFiles, writeRandomWeights } from '../support/published-models.js';
import { writeScreenRecipe } from '../support/screen-recipe.js';

const folder = process.env.RECIPE_SCREENSHOTS;
const skip =
  (!folder && 'set RECIPE_SCREENSHOTS to a folder with two PNGs of 1080 × 2400') || (process.platform !== 'linux' && "reads Linux's /proc");
t.setTimeout(0);

/** The most that any child of this process has held, in bytes. */
function childPeak() {
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').split(' ').filter(Boolean);
  return Math.max(...children.map((pid) => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1])));
}

for (const [name, { layers, blocks, taps, pixels, tokens }] of Object.entries({
  '2 + 3 layers, whole screenshots': { layers: 2, blocks: 3, taps: [0], pixels: 16_777_216, tokens: 2600 },
  'all 28 + 24 layers, small screenshots': { layers: 28, blocks: 24, taps: [5, 11, 17], pixels: 270 * 600, tokens: 180 },
})) {
  t.test(name, { skip, timeout: 0 }, async (t) => {
    const dir = temporaryFolder(t);
    const model = structuredClone(PUBLISHED['Qwen3-VL-2B']);
    model.config.text_config.num_hidden_layers = layers;
    Object.assign(model.config.vision_config, { depth: blocks, deepstack_visual_indexes: taps });
    model.images.size.longest_edge = pixels;
    await writeRandomWeights(writeModelFiles(join(dir, 'model'), model));

    const files = readdirSync(folder).filter((file) => file.endsWith('.png')).slice(0, 2);
    const screenshots = await Promise.all(files.map((file) => decodeImage(readFileSync(join(folder, file)))));
    const { file, plugins } = writeScreenRecipe(dir, screenshots, {
      policy: { model_name: join(dir, 'model'), max_total_sequence_length: tokens },
      backend: { memory_gb: 19, timeout: 0 },
    });
    let measured = 0;
    const watch = definePlugin({
      slot: 'guard',
      name: 'peak',
      schema: { type: 'object', properties: {} },
      create: () => ({ watch: () => void (measured = childPeak()) }),
    });
    const progress = transcript();
    await run(file, [`run.dir='${join(dir, 'run')}'`, 'guard=[peak]'], { plugins: [...plugins, watch], progress });

    t.comment(/memory: .*\n.*\n.*/.exec(progress.text)[0]);
    const [{ grad_norm: norm, logprob_gap: gap }] = readJsonLines(dir, 'run', 'metrics.jsonl');
    t.ok(norm > 0 && gap < 1e-4, `the gradient has the norm ${norm}, and sampler and trainer differ by ${gap}`);
    const adapter = [...readTensors(join(dir, 'run/checkpoints/step-1/adapter_model.safetensors'))];
    t.equal(adapter.filter(([key, { data }]) => key.includes('lora_B') && data.some(Boolean)).length, 7 * layers, 'every B has moved');
    const printed = 1e9 * Number(/; up to ([\d.]+) GB/.exec(progress.text)[1]);
    t.ok(Math.abs(printed / measured - 1) <= 0.15, `printed ${printed / 1e9} GB, measured ${(measured / 1e9).toFixed(2)} GB`);
  });
}
