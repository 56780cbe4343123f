// Logs to an MLflow tracking server through its REST API.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import chunk from 'lodash/chunk.js';
import isPlainObject from 'lodash/isPlainObject.js';
import { definePlugin, type LoggedRun, type Logger } from 'recipe-rl';
import { Service, ServiceError } from 'recipe-rl/env';
import { namedLeaves, writeAtomically } from 'recipe-rl/experimental';
import type { MlflowOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/logger/mlflow.schema.json' with { type: 'json' };

const API = '/api/2.0/mlflow';
/** The server's limits: items in one request, and characters. */
const MOST = { metrics: 1000, params: 100, key: 250, value: 6000, tag: 5000, change: 500 };
const STATUS = { completed: 'FINISHED', failed: 'FAILED', stopped: 'KILLED', interrupted: 'KILLED' };

interface Entry {
  readonly key: string;
  readonly value: string;
}

interface RunReply {
  readonly run: {
    readonly info: { readonly run_id: string; readonly lifecycle_stage: string };
    readonly data?: { readonly params?: readonly Entry[]; readonly tags?: readonly Entry[] };
  };
}

/** One key that the server refuses would cost the whole batch. It must also be a path that needs no normalising. */
function keyOf(name: string): string {
  const allowed = [...name.replace(/[^\p{L}\p{N}_\-./ ]/gu, '_')].slice(0, MOST.key - 1).join('');
  return allowed.split('/').map((part) => (/^\.{0,2}$/.test(part) ? '_' : part)).join('/');
}

function paramsOf(stage: string, config: object): Entry[] {
  return namedLeaves(config, stage).flatMap(([name, value]) => {
    if (isPlainObject(value)) return [];
    return { key: keyOf(name), value: [...(typeof value === 'string' ? value : JSON.stringify(value))].slice(0, MOST.value).join('') };
  });
}

const byKey = (entries: readonly Entry[] = []): Map<string, string> => new Map(entries.map(({ key, value }) => [key, value]));

/** A parameter cannot be changed. So the tag `changed.<key>` lists its later values, the latest first, each with its first step. */
function changesOf(wanted: readonly Entry[], data: RunReply['run']['data'], step: number): Entry[] {
  const [params, tags] = [byKey(data?.params), byKey(data?.tags)];
  return wanted.flatMap(({ key, value }) => {
    const name = keyOf(`changed.${key}`);
    const earlier = tags.get(name);
    const shown = JSON.stringify([...value].slice(0, MOST.change).join(''));
    const isSame = earlier === undefined ? (params.get(key) ?? value) === value : earlier.startsWith(`${shown} from`);
    const lines = [`${shown} from step ${step + 1}`, ...(earlier === undefined ? [] : [earlier])];
    return isSame ? [] : { key: name, value: [...lines.join('\n')].slice(0, MOST.tag).join('') };
  });
}

function unless(code: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ServiceError && error.body?.includes(code))) throw error;
  };
}

/** One MLflow run for one run folder, through its stages and resumptions. */
class Mlflow implements Logger {
  private readonly service: Service;
  private id: string | undefined;

  constructor(private readonly options: MlflowOptions) {
    const apiKey = process.env[options.token_env];
    this.service = new Service({ key: 'logger.mlflow.url', url: options.url, timeout: 15, attempts: 3, apiKey });
  }

  async open(run: LoggedRun): Promise<void> {
    const file = join(run.dir, 'logs', 'mlflow', 'run_id');
    const earlier = existsSync(file) ? await this.find(readFileSync(file, 'utf8').trim()) : undefined;
    const { info, data } = (earlier ?? (await this.create(run))).run;
    this.id = info.run_id;
    mkdirSync(dirname(file), { recursive: true });
    writeAtomically(file, `${this.id}\n`);
    await this.post('runs/update', { status: 'RUNNING' });
    const [known, wanted] = [byKey(data?.params), paramsOf(run.stage, { ...run.config, paper: {} })];
    for (const params of chunk(wanted.filter(({ key }) => !known.has(key)), MOST.params)) await this.post('runs/log-batch', { params });
    for (const tags of chunk(changesOf(wanted, data, run.step), MOST.params)) await this.post('runs/log-batch', { tags });
  }

  async log(step: number, values: Readonly<Record<string, number>>): Promise<void> {
    const all = Object.entries(values).map(([name, value]) => ({ key: keyOf(name), value, step, timestamp: Date.now() }));
    for (const metrics of chunk(all, MOST.metrics)) await this.post('runs/log-batch', { metrics });
  }

  async close(status: keyof typeof STATUS): Promise<void> {
    await this.post('runs/update', { status: STATUS[status], end_time: Date.now() });
  }

  async dispose(): Promise<void> {
    this.service.close();
  }

  private post(path: string, body: object): Promise<unknown> {
    return this.service.post(`${API}/${path}`, { run_id: this.id, ...body });
  }

  /** Undefined for a run that was deleted, or is another server's. */
  private async find(id: string): Promise<RunReply | undefined> {
    const reply = await this.service.get(`${API}/runs/get?run_id=${encodeURIComponent(id)}`).catch(unless('RESOURCE_DOES_NOT_EXIST'));
    return (reply as RunReply | undefined)?.run.info.lifecycle_stage === 'active' ? (reply as RunReply) : undefined;
  }

  private async create({ dir, recipe }: LoggedRun): Promise<RunReply> {
    const name = this.options.experiment ?? recipe;
    const find = (): Promise<unknown> => this.service.get(`${API}/experiments/get-by-name?experiment_name=${encodeURIComponent(name)}`);
    let found = await find().catch(unless('RESOURCE_DOES_NOT_EXIST'));
    // Another run of a sweep may be first.
    found ??= await this.service.post(`${API}/experiments/create`, { name }).catch(unless('RESOURCE_ALREADY_EXISTS')).then(find);
    const { experiment_id } = (found as { experiment: { experiment_id: string } }).experiment;
    const body = { experiment_id, run_name: this.options.name ?? basename(dir), start_time: Date.now() };
    return (await this.service.post(`${API}/runs/create`, body, { attempts: 1 })) as RunReply;
  }
}

export default definePlugin({ slot: 'logger', name: 'mlflow', schema, create: (options: MlflowOptions) => new Mlflow(options) });
