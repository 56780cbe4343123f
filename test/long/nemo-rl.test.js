// NeMo RL's own loader and checks read the exports. They run in test/oracle/nemo_rl_peer.py.
import { join, resolve } from 'node:path';
import t from 'tap';
import { exportRecipe } from '#core/recipe/convert/export.js';
import { askPeer, FOR_NEMO, FOR_VERL, recipeWith, shippedStages } from '../support/convert.js';

t.setTimeout(900_000);

const { NEMO_RL_DIR: checkout, RECIPE_VERL_PYTHON: python } = process.env;
const skip = !(checkout && python) && 'set NEMO_RL_DIR to a checkout, and RECIPE_VERL_PYTHON to a Python that has test/oracle/verl.txt';

t.test("NeMo RL accepts every export, laid over its example, and not an evaluation's own temperature", { skip }, async (t) => {
  const server = ['lora=standard', 'sampler={plugin:openai,url:unused}', 'backend.workers=2', 'policy.precision=float32'];
  const own = await Promise.all([...FOR_NEMO, ...FOR_VERL, server].map((overrides) => recipeWith(t, overrides)));
  const stages = [...own.map((recipe) => [recipe, recipe.stages[0]]), ...(await shippedStages())];
  const texts = stages.map(([recipe, { name }]) => exportRecipe(recipe, 'nemo-rl', name).text.replace(/: \?\?\? #.*/g, ': 4096'));
  texts.push(texts[0].replace(/val_temperature: .*/, 'val_temperature: 0.5'));

  const base = `defaults: ${JSON.stringify(resolve(checkout, 'examples/configs/grpo_math_1B.yaml'))}\n`;
  const folder = t.testdir(Object.fromEntries(texts.map((text, index) => [`${index}.yaml`, base + text])));
  const refusals = askPeer('nemo_rl_peer.py', [], texts.map((_, index) => join(folder, `${index}.yaml`)));
  for (const [index, [recipe, { name }]] of stages.entries()) t.equal(refusals[index], null, `${recipe.name} ${name}`);
  t.match(refusals.at(-1), /val_temperature/);
});
