// A run's stage on a worker: the part that plays episodes, and the part that holds the model. Each starts only the plugins it needs.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { cacheFolder } from '../../cache.js';
import { withImageOverrides } from '../../chat/image-processor.js';
import type { ChatFormat } from '../../chat/types.js';
import { openModel } from '../../hub/index.js';
import type { ModelFiles } from '../../hub/types.js';
import { fitting, planMemory } from '../../memory/plan.js';
import type { Plugin, SlotName } from '../../plugin/define.js';
import { Graph, type BuiltSlots } from '../../plugin/graph.js';
import { chatOf, localPolicy } from '../../policy/local.js';
import type { Policy } from '../../policy/types.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import { receiveFolder } from '../folders.js';
import type { Folder, StageDescription } from '../messages.js';
import type { Parcels } from '../parcels.js';
import { inbound, type MachineSettings } from '../settings.js';

export interface Machine {
  readonly plugins: readonly Plugin[];
  readonly settings: MachineSettings;
}

export interface Hosted {
  readonly description: StageDescription;
  readonly config: RecipeConfig;
  dispose(): Promise<unknown>;
}

export interface World extends Hosted {
  readonly slots: Pick<BuiltSlots, 'env' | 'corruption' | 'agent'>;
  readonly chat: ChatFormat;
}

export interface HostedModel extends Hosted {
  readonly policy: Policy;
  /** The key of the weights that it holds. */
  weights?: string;
}

/** Files that came with a stage lie in a folder that is named for their hashes. */
function folderOf(root: string, folder: Folder): string {
  const contents = Object.entries(folder).map(([name, key]) => [name, key.slice(-64)]);
  return join(root, createHash('sha256').update(JSON.stringify(contents)).digest('hex').slice(0, 32));
}

/** A model that other runs may use is kept for good; one run's checkpoint lies in `scratch`. */
async function fetchFolder(parcels: Parcels, folder: Folder, scratch: string): Promise<string> {
  const isShared = Object.values(folder).every((key) => key.startsWith('models/'));
  const dir = folderOf(isShared ? join(cacheFolder(), 'models') : scratch, folder);
  await receiveFolder(parcels, folder, dir);
  return dir;
}

async function modelFiles({ model }: StageDescription, { policy }: RecipeConfig, parcels: Parcels, scratch: string): Promise<ModelFiles> {
  const files = await openModel(await fetchFolder(parcels, model.files, scratch));
  const weights = async (): Promise<string[]> => {
    const dir = await fetchFolder(parcels, model.weights, scratch);
    return Object.keys(model.weights).map((name) => join(dir, name));
  };
  return withImageOverrides({ ...files, name: model.name, weights }, policy.image_processor_kwargs);
}

async function started<T>(
  config: RecipeConfig,
  files: ModelFiles,
  { plugins }: Machine,
  slots: readonly SlotName[],
  finish: (built: BuiltSlots) => Promise<T>,
): Promise<T & Pick<Hosted, 'dispose' | 'config'>> {
  const graph = new Graph(config, plugins, () => Promise.resolve(files));
  try {
    for (const slot of slots) await graph.buildAlone(slot);
    await graph.start(['sampler']);
    return { ...(await finish(graph.slots as BuiltSlots)), config, dispose: () => graph.dispose() };
  } catch (error) {
    await graph.dispose();
    throw error;
  }
}

export async function hostWorld(description: StageDescription, machine: Machine, parcels: Parcels, scratch: string): Promise<World> {
  const needed = ['env', 'corruption', 'agent'] as const;
  const config = inbound(description.config, machine.settings, machine.plugins, needed);
  const files = await modelFiles(description, config, parcels, scratch);
  return started(config, files, machine, needed, async (slots) => ({ description, slots, chat: await chatOf(config, files) }));
}

export async function hostModel(description: StageDescription, machine: Machine, parcels: Parcels, scratch: string): Promise<HostedModel> {
  const needed = ['model', 'backend', 'lora', 'optimizer', 'objective'] as const;
  const { adapter, restored, fromScratch } = description;
  const config = inbound(description.config, machine.settings, machine.plugins, needed);
  if (restored) Object.assign(config.lora, { restore_from: await fetchFolder(parcels, restored, scratch) });
  const files = await modelFiles(description, config, parcels, scratch);
  const adapterDir = adapter && (await fetchFolder(parcels, adapter, scratch));
  return started(config, files, machine, needed, async (slots) => {
    // Of the agent, the plan reads only this. Creating it would take the env.
    const agent = { observes: description.observes, maxScreenshots: description.maxScreenshots };
    const plan = fitting(await planMemory(config, { ...slots, agent }, files, config.grpo.max_num_steps > 0 ? 'gradients' : 'sampling'));
    return { description, policy: await localPolicy(config, slots, files, { fromScratch, adapterDir }, plan) };
  });
}
