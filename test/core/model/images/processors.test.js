// policy.image_processor_kwargs, from the recipe to the saved model, and with it a run of a model that sees tiles.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { openModel } from '#core/model/hub/open.js';
import { loadImageProcessor, withImageOverrides } from '#core/model/images/processors.js';
import { loadRecipe } from '#core/recipe/load.js';
import { mergeRun } from '#core/run/merge.js';
import { builtins } from '#plugins/index.js';
import { readGolden } from '../../../support/chat-golden.js';
import { readJsonLines, transcript } from '../../../support/counter-recipe.js';
import { copyCheckpoint, goldenPath, readJson, temporaryFolder } from '../../../support/golden.js';
import { planFor } from '../../../support/memory-plan.js';
import { digestOf, picture } from '../../../support/picture.js';
import { writeScreenRecipe } from '../../../support/screen-recipe.js';

const KEY = 'policy.image_processor_kwargs';
const ONE_TILE = `${KEY}.do_image_splitting=false`;
const screen = picture(16, 32);
const tilesIn = async (dir) => (await loadImageProcessor(await openModel(dir))).tokenGrids(screen).count;

function recipeFor(t, model, keys = {}) {
  const root = temporaryFolder(t);
  const { file, plugins } = writeScreenRecipe(root, [screen], { policy: { model_name: model }, run: { keep_train_episodes: 1 }, ...keys });
  const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...plugins] });
  const progress = transcript();
  const train = (...more) => run(file, [`run.dir='${join(root, 'run')}'`, ...more], { plugins, progress });
  return { root, load, progress, train };
}

t.test("Qwen's limits give transformers' bytes", async (t) => {
  const own = { ...readGolden('vision', 'preprocessor_config.json'), max_pixels: 9 };
  const dir = t.testdir({ 'preprocessor_config.json': JSON.stringify(own) });
  const files = await withImageOverrides({ dir }, { max_pixels: 96 * 96, min_pixels: null });
  const { width, height, sha256 } = readGolden('images.json').sizes[6];
  t.equal(digestOf((await loadImageProcessor(files)).expand(picture(width, height))), sha256);
});

t.test('two stages with one tile a screen and a frozen tower, merged', async (t) => {
  const { root, load, progress, train } = recipeFor(t, goldenPath('idefics3'), { stages: { first: {}, second: {} } });
  const { dir } = await train(ONE_TILE, 'lora.target_modules=[q_proj]', 'lora.exclude_modules=[*vision_model*]');
  t.match(progress.text, /tokens with 1 screenshot\b/);
  const [{ turns }] = readJsonLines(dir, 'episodes', 'step-2.jsonl');
  t.equal(turns[0].prompt.match(/\[image: 4 tokens\]/g).length, 1);
  const layers = [0, 1].map((layer) => `model.text_model.layers.${layer}.self_attn.q_proj`);
  t.strictSame(readJson(dir, 'checkpoints', 'step-2', 'adapter_config.json').target_modules, layers);
  t.equal(await tilesIn(goldenPath('idefics3')), 3);
  t.equal(await tilesIn(await mergeRun(dir, load, { out: join(root, 'merged'), dtype: 'float32' })), 1);
});

t.test('a whole model is saved with the settings, also where transformers 5 keeps them', async (t) => {
  const model = copyCheckpoint(t, 'idefics3');
  writeFileSync(join(model, 'processor_config.json'), JSON.stringify({ image_processor: readJson(model, 'preprocessor_config.json') }));
  const before = readFileSync(join(model, 'processor_config.json'), 'utf8');
  const { dir } = await recipeFor(t, model, { lora: 'none' }).train(ONE_TILE);
  t.equal(await tilesIn(join(dir, 'checkpoints', 'step-1')), 1);
  t.equal(readFileSync(join(model, 'processor_config.json'), 'utf8'), before);
});

t.test('the memory plan counts tiles', async (t) => {
  const model = copyCheckpoint(t, 'idefics3');
  const plan = (...overrides) => planFor(model, ['policy.generation.max_new_tokens=8', ...overrides], { device: 'cpu', host: 8e9 });
  t.match((await plan()).text, /with 3 image tiles/);
  t.match((await plan(`${KEY}.size.longest_edge=56`)).text, /with 9 image tiles/);
});

for (const [model, override, message] of [
  ['idefics3', 'do_image_spliting=false', /do_image_spliting is not among the image settings .*\n.*did you mean do_image_splitting/],
  ['idefics3', 'max_pixels=100', /those that can: do_image_splitting, size, do_resize/],
  ['idefics3', 'size=512', /size must be a map such as/],
  ['qwen3-vl', 'max_pixels=0', /max_pixels must be a positive integer, not 0/],
  ['qwen3', 'do_resize=false', /do_resize is set, but .* takes no images/],
]) {
  t.test(`${model} refuses ${override}`, async (t) => {
    await t.rejects(recipeFor(t, goldenPath(model)).train(`${KEY}.${override}`), { exitCode: 2, message });
  });
}
