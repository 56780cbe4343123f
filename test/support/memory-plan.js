import { openModel } from '#core/model/hub/open.js';
import { Graph } from '#core/plugin/graph.js';
import { loadRecipe } from '#core/recipe/load.js';
import { planMemory } from '#core/train/memory/plan.js';
import { builtins } from '#plugins/index.js';
import { writeScreenRecipe } from './screen-recipe.js';

/** The plan of GRPO with a KL term, on a machine of this `capacity`. `dir` holds the model. */
export async function planFor(dir, overrides, capacity, shows = 'screenshot', agent = {}) {
  const keys = { policy: { model_name: dir }, grpo: { num_prompts_per_step: 12, num_generations_per_prompt: 8 }, lora: 'none', kl: 'k3' };
  const { file, plugins } = writeScreenRecipe(dir, [], keys, shows);
  const { stages: [{ config }], plugins: all } = await loadRecipe(file, overrides, { plugins: [...builtins, ...plugins] });
  const graph = new Graph(config, all, () => openModel(dir));
  const slots = await graph.build();
  const backend = { capacity: async () => ({ workers: 1, ...capacity }) };
  return planMemory(config, { ...slots, backend, agent: { ...slots.agent, ...agent } }, graph.modelFiles, 'training');
}
