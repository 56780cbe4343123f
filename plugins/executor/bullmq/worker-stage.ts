// A run's stage on a worker: the part that plays episodes, and the part that holds the model. Each starts only the plugins it needs.
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Plugin, SlotName } from 'recipe-rl';
import { cacheFolder } from 'recipe-rl/env';
import { inTurn, openModel, type ChatFormat, type ModelFiles, type Policy } from 'recipe-rl/experimental';
import type { RecipeConfig } from 'recipe-rl/schemas';
import { withImageOverrides } from '../../../core/model/images/processors.js';
import { chatOf, localPolicy } from '../../../core/model/policy/local.js';
import type { BuiltSlots } from '../../../core/plugin/define.js';
import { Graph } from '../../../core/plugin/graph.js';
import { fitting, planMemory } from '../../../core/train/memory/plan.js';
import { receiveFolder, type BlobStore } from './blob-store.js';
import { inbound, type MachineSettings } from './job-config.js';
import { checked, type Folder, type Job, type StageDescription } from './messages.js';

export interface Machine {
  readonly plugins: readonly Plugin[];
  readonly settings: MachineSettings;
}

export interface Hosted {
  readonly description: StageDescription;
  readonly config: RecipeConfig;
  dispose(): Promise<unknown>;
}

export interface HostedEnv extends Hosted {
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
async function fetchFolder(parcels: BlobStore, folder: Folder, scratch: string): Promise<string> {
  const isShared = Object.values(folder).every((key) => key.startsWith('models/'));
  const dir = folderOf(isShared ? join(cacheFolder(), 'models') : scratch, folder);
  await receiveFolder(parcels, folder, dir);
  return dir;
}

async function modelFiles({ model }: StageDescription, { policy }: RecipeConfig, parcels: BlobStore, scratch: string): Promise<ModelFiles> {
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

export async function hostEnv(description: StageDescription, machine: Machine, parcels: BlobStore, scratch: string): Promise<HostedEnv> {
  const needed = ['env', 'corruption', 'agent'] as const;
  const config = inbound(description.config, machine.settings, machine.plugins, needed);
  const files = await modelFiles(description, config, parcels, scratch);
  return started(config, files, machine, needed, async (slots) => ({ description, slots, chat: await chatOf(config, files) }));
}

export async function hostModel(description: StageDescription, machine: Machine, parcels: BlobStore, scratch: string): Promise<HostedModel> {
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

type Load<T> = (description: StageDescription, parcels: BlobStore, scratch: string) => Promise<T>;

/** Holds one stage's part at a time, and lends it to one job at a time. A job of another stage replaces it. */
export class StageCache<T extends Hosted> {
  private readonly turn = inTurn();
  private held: { readonly job: Job; readonly part: T; readonly scratch: string } | undefined;

  /** `refuse` is given the reason why a run's stage cannot be loaded, and throws. */
  constructor(
    private readonly load: Load<T>,
    private readonly refuse: (job: Job, error: unknown) => never,
  ) {}

  /** After work that fails, the part's state is unknown, so it is loaded again. */
  use<R>(job: Job, parcels: BlobStore, work: (part: T) => Promise<R>): Promise<R> {
    return this.turn(async () => {
      if (!this.held || this.held.job.stage !== job.stage) await this.replace(job, parcels);
      try {
        return await work(this.held!.part);
      } catch (error) {
        await this.clear();
        throw error;
      }
    });
  }

  /** Frees the memory and the browser of a run that has ended. */
  release(hasEnded: (run: string) => boolean): Promise<void> {
    return this.turn(async () => (this.held && hasEnded(this.held.job.run) ? this.clear() : undefined));
  }

  /** It does not wait its turn: a job that is using the part fails. */
  async clear(): Promise<void> {
    const { held } = this;
    this.held = undefined;
    await held?.part.dispose();
    if (held) rmSync(held.scratch, { recursive: true, force: true });
  }

  private async replace(job: Job, parcels: BlobStore): Promise<void> {
    await this.clear();
    const scratch = mkdtempSync(join(tmpdir(), 'recipe-worker-'));
    try {
      const description = checked('stage', await parcels.receive(job.stage!));
      this.held = { job, scratch, part: await this.load(description, parcels, scratch) };
    } catch (error) {
      rmSync(scratch, { recursive: true, force: true });
      this.refuse(job, error);
    }
  }
}
