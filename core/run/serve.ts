// The trainer's side of `recipe serve`: it loads a checkpoint's policy, without the run's env, and lends it to a plugin that speaks a
// protocol. It writes nothing in the run folder.
import { resolve } from 'node:path';
import { untilAborted } from '../base/deadline.js';
import { Display } from '../base/display.js';
import { InputError } from '../base/errors.js';
import { openModel } from '../model/hub/open.js';
import { localPolicy } from '../model/policy/local.js';
import type { BuiltSlots, Plugin } from '../plugin/define.js';
import { Graph } from '../plugin/graph.js';
import type { ServeFlags, ServeHost } from '../plugin/serving.js';
import { loadRecipe } from '../recipe/load.js';
import { inRunDirectory, typedDirectory } from '../recipe/run-directory.js';
import { generationSettings, tokenBudget } from '../train/generation.js';
import { fitting, planMemory } from '../train/memory/plan.js';
import { isTrained } from './checkpoints/locate.js';
import { subjectOf } from './evaluate.js';
import type { Load, RunOptions } from './run.js';
import { modelFacts, refuseOtherBase } from './stage/provenance.js';

export interface ServeOptions extends ServeFlags, Required<RunOptions> {
  /** Those that need no project. */
  readonly plugins: readonly Plugin[];
}

const POLICY_SLOTS = ['model', 'backend', 'lora', 'optimizer', 'objective'] as const;

async function serve(ref: string, overrides: readonly string[], { plugins, signal, progress, ...flags }: ServeOptions): Promise<void> {
  const display = new Display(progress);
  const load: Load = (file, settings) => loadRecipe(file, settings, { plugins });
  const { recipe, stage, source, runDir, checkpoint, lock } = await subjectOf(ref, overrides, load, display);
  const { config } = stage;
  const able = recipe.plugins.filter(({ slot, serve }) => slot === 'agent' && serve);
  const server = able.findLast(({ name }) => name === config.agent.plugin) ?? able[0];
  if (!server) throw new InputError('no agent plugin can serve a model');

  const open = { revision: source.revision, onProgress: display.download };
  const graph = new Graph(config, recipe.plugins, () => openModel(source.name, open));
  const settings = generationSettings(config, 'evaluation');
  const loadPolicy: ServeHost['load'] = async () => {
    for (const slot of POLICY_SLOTS) await graph.buildAlone(slot);
    const [slots, files] = [graph.slots as BuiltSlots, graph.modelFiles];
    if (checkpoint && source.adapterDir) refuseOtherBase(stage.name, { model: await modelFacts(files, runDir) }, lock.stages);
    // A client may send pictures to any model that sees.
    const plan = fitting(await planMemory(config, { ...slots, agent: { observes: ['screenshot'] } }, files, 'sampling'));
    // The objective may need the sampler, but only for its formula.
    await graph.start(['sampler']);
    const policy = await localPolicy(config, slots, files, source, plan, signal);
    display.note(`${checkpoint?.dir ?? `${files.name}, untrained`}, on ${slots.backend.description}`);
    return { policy, maxTokens: tokenBudget(config.policy.max_total_sequence_length, policy.contextLength, settings.maxNewTokens).total };
  };
  const host = { name: recipe.name, seed: config.seed, settings, signal, note: (text: string) => display.note(text) };
  try {
    await server.serve!(flags, { ...host, load: () => untilAborted(signal, loadPolicy) });
  } finally {
    await graph.dispose();
  }
}

/** Serves a checkpoint, a run's last, or a recipe's untrained model, until `signal` aborts. A run is served in its own directory. */
export function serveInRunDirectory(ref: string, overrides: readonly string[], options: ServeOptions): Promise<void> {
  const where = { plugins: options.plugins, isPath: isTrained(resolve(typedDirectory(), ref)), progress: options.progress };
  return inRunDirectory(ref, where, (path) => serve(path, overrides, options));
}
