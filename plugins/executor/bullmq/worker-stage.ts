// A run's stage on a worker, in two parts that are loaded apart and kept between jobs: its env, and its policy.
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheFolder } from 'recipe-rl/env';
import { limiter, openModel, type HostedEnv, type HostedPolicy, type ModelFiles, type WorkerHost } from 'recipe-rl/experimental';
import type { BlobStore } from './blob-store.js';
import { isPerMachine } from './job-config.js';
import { checked, type Folder, type Job, type StageDescription } from './messages.js';

type Fetch = (folder: Folder) => Promise<string>;
type Load<T> = (host: WorkerHost, stage: StageDescription, fetch: Fetch) => Promise<T>;

/** The folder is named for its files' hashes. A model that other runs may use is kept for good; one run's checkpoint lies in `scratch`. */
async function fetchFolder(blobs: BlobStore, folder: Folder, scratch: string): Promise<string> {
  const isShared = Object.values(folder).every((key) => key.startsWith('models/'));
  const contents = Object.entries(folder).map(([name, key]) => [name, key.slice(-64)]);
  const hash = createHash('sha256').update(JSON.stringify(contents)).digest('hex').slice(0, 32);
  const dir = join(isShared ? join(cacheFolder(), 'models') : scratch, hash);
  await blobs.receiveFolder(folder, dir);
  return dir;
}

async function modelFiles({ model }: StageDescription, fetch: Fetch): Promise<ModelFiles> {
  const weights = (): Promise<string[]> => fetch(model.weights).then((dir) => Object.keys(model.weights).map((name) => join(dir, name)));
  return { ...(await openModel(await fetch(model.files))), name: model.name, weights };
}

export const loadEnv: Load<HostedEnv & Pick<StageDescription, 'runSamples'>> = async (host, stage, fetch) => {
  const config = host.configOf(stage.config, 'env', isPerMachine);
  return { ...(await host.openEnv(config, await modelFiles(stage, fetch), stage)), runSamples: stage.runSamples };
};

/** `weights` is the key of those that it holds, once a job has brought some. */
export const loadPolicy: Load<HostedPolicy & { weights?: string }> = async (host, stage, fetch) => {
  const config = host.configOf(stage.config, 'policy', isPerMachine);
  if (stage.restored) Object.assign(config.lora, { restore_from: await fetch(stage.restored) });
  return host.openPolicy(config, await modelFiles(stage, fetch), { ...stage, adapterDir: stage.adapter && (await fetch(stage.adapter)) });
};

/** Holds one stage's part at a time, and lends it to one job at a time. A job of another stage replaces it. */
export class StageCache<T extends Pick<HostedEnv, 'dispose'>> {
  private readonly turn = limiter(1);
  private held: { readonly job: Job; readonly part: T; readonly scratch: string } | undefined;

  /** `refuse` is given the reason why a run's stage cannot be loaded, and throws. */
  constructor(
    private readonly host: WorkerHost,
    private readonly load: Load<T>,
    private readonly refuse: (job: Job, error: unknown) => never,
  ) {}

  /** After work that fails, the part's state is unknown, so it is loaded again. */
  use<R>(job: Job, blobs: BlobStore, work: (part: T) => Promise<R>): Promise<R> {
    return this.turn(async () => {
      if (!this.held || this.held.job.stage !== job.stage) await this.replace(job, blobs);
      try {
        return await work(this.held!.part);
      } catch (error) {
        await this.clear();
        throw error;
      }
    });
  }

  /** Frees the memory and the browser of a run that has ended. */
  release(run: string): Promise<void> {
    return this.turn(async () => (this.held?.job.run === run ? this.clear() : undefined));
  }

  /** It does not wait its turn: a job that is using the part fails. */
  async clear(): Promise<void> {
    const { held } = this;
    this.held = undefined;
    await held?.part.dispose();
    if (held) rmSync(held.scratch, { recursive: true, force: true });
  }

  private async replace(job: Job, blobs: BlobStore): Promise<void> {
    await this.clear();
    const scratch = mkdtempSync(join(tmpdir(), 'recipe-worker-'));
    try {
      const stage = checked('stage', await blobs.receive(job.stage!));
      this.held = { job, scratch, part: await this.load(this.host, stage, (folder) => fetchFolder(blobs, folder, scratch)) };
    } catch (error) {
      rmSync(scratch, { recursive: true, force: true });
      this.refuse(job, error);
    }
  }
}
