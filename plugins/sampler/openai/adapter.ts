// Hands a LoRA adapter to vLLM, as a folder that both can read.
import { randomUUID } from 'node:crypto';
import { readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { InputError } from 'recipe-rl';
import { ServiceError } from 'recipe-rl/env';
import { ADAPTER_CONFIG, ADAPTER_WEIGHTS, listTensors, readTensor, type StoredTensor } from 'recipe-rl/experimental';
import { SEE_DOCTOR, type Server } from './server.js';

const NEEDS = 'vLLM needs --enable-lora, a --max-lora-rank of at least lora.rank, and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1';
/** In seconds: a server that has gone must not hold up the end of a run. */
const UNLOAD_TIMEOUT = 10;

/** An adapter as it was at one moment. Each has a new name and path, since vLLM keys its prefix cache by them. */
export class Snapshot {
  readonly name = `recipe-${randomUUID()}`;
  readonly dir: string;
  private isLoaded = false;

  constructor(
    private readonly server: Server,
    parent: string | null,
  ) {
    this.dir = join(resolve(parent ?? tmpdir()), this.name);
  }

  tensors(): StoredTensor[] {
    return listTensors(join(this.dir, ADAPTER_WEIGHTS));
  }

  /** Each layer's B is still 0, or an embedding's A, so the policy is its base model. */
  isNeutral(): boolean {
    const tensors = this.tensors().filter(({ name }) => /\.lora_(B|embedding_A)\b/.test(name));
    return tensors.every((tensor) => readTensor(tensor).data.every((value) => value === 0));
  }

  /** By default vLLM takes a matrix for each expert, where PEFT saves one for their whole stack. */
  async checkHasNoStacks(): Promise<void> {
    if (!('target_parameters' in JSON.parse(await readFile(join(this.dir, ADAPTER_CONFIG), 'utf8')))) return;
    throw new InputError(
      'the adapter covers the experts of a mixture, which sampler=openai cannot hand to a server\n' +
        `  leave them out with "lora.exclude_modules=['*experts*']", or use sampler=local`,
    );
  }

  async load(): Promise<void> {
    try {
      await this.server.service.request('/v1/load_lora_adapter', { json: { lora_name: this.name, lora_path: this.dir } });
    } catch (error) {
      if (!(error instanceof ServiceError) || error.status === undefined) throw error;
      // The reply to an earlier attempt was lost.
      if (!error.body?.includes('has already been loaded')) {
        throw new InputError(`${error.message}\n  ${NEEDS}; it must be able to read ${this.dir} (sampler.adapter_dir)\n  ${SEE_DOCTOR}`);
      }
    }
    this.isLoaded = true;
  }

  async remove(): Promise<void> {
    const request = { json: { lora_name: this.name }, timeout: UNLOAD_TIMEOUT, attempts: 1 };
    // vLLM evicts an adapter that nobody uses, so one left behind costs only its name.
    if (this.isLoaded) await this.server.service.request('/v1/unload_lora_adapter', request).catch(() => {});
    await rm(this.dir, { recursive: true, force: true });
  }
}
