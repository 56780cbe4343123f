import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import cloneDeep from 'lodash/cloneDeep.js';
import set from 'lodash/set.js';
import { parse } from 'yaml';
import { fromPlain } from '../config/node.js';
import { formatYaml } from '../config/print.js';
import type { ModelFiles } from '../hub/types.js';
import { packageRoot } from '../package.js';
import type { Recipe } from '../recipe/load.js';
import type { Task, TaskSplits } from '../train/types.js';
import { writeAtomically } from '../files.js';
import { LOCK } from './folder.js';

/** The packages that a run's numbers depend on. */
const PACKAGES = ['onnxruntime-node', '@huggingface/tokenizers', '@huggingface/jinja', 'puppeteer-core', 'sharp'];

interface SplitFacts {
  readonly count: number;
  readonly sha256: string;
}

interface StageFacts {
  readonly model: { readonly name: string; readonly revision?: string };
  readonly tasks: { readonly train: SplitFacts; readonly test: SplitFacts };
}

function versionIn(dir: string): string | undefined {
  try {
    return JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8')).version;
  } catch {
    return undefined;
  }
}

function versions(): Record<string, string | undefined> {
  const { resolve } = createRequire(import.meta.url);
  // Not every package exports its package.json, so it is looked for where Node would look.
  const installed = (name: string): string | undefined => resolve.paths(name)?.map((dir) => versionIn(join(dir, name))).find(Boolean);
  return {
    'recipe-rl': versionIn(packageRoot),
    node: process.versions.node,
    ...Object.fromEntries(PACKAGES.map((name) => [name, installed(name)])),
  };
}

function splitFacts(tasks: readonly Task[]): SplitFacts {
  const hash = createHash('sha256');
  for (const task of tasks) hash.update(`${JSON.stringify(task)}\n`);
  return { count: tasks.length, sha256: hash.digest('hex') };
}

/** `recipe.lock.yaml`: the resolved recipe, and facts about each stage as it starts. */
export class LockFile {
  private readonly stages = new Map<string, StageFacts>();

  constructor(
    private readonly dir: string,
    private readonly recipe: Recipe,
  ) {
    this.write();
  }

  addStage(stage: string, { name, revision }: Pick<ModelFiles, 'name' | 'revision'>, { train, test }: TaskSplits): void {
    this.stages.set(stage, { model: { name, revision }, tasks: { train: splitFacts(train), test: splitFacts(test) } });
    this.write();
  }

  private write(): void {
    const lock = {
      format: 1,
      name: this.recipe.name,
      scale: this.recipe.scale,
      versions: versions(),
      platform: `${process.platform}-${process.arch}`,
      stages: Object.fromEntries(this.stages),
    };
    // The folder is wherever the lock file lies, and running the lock file must make a new one.
    const config = set(cloneDeep(this.recipe.lockable), 'run.dir', null);
    // JSON drops the facts that are undefined.
    const contents = { recipe: 1, lock: JSON.parse(JSON.stringify(lock)), ...config };
    writeAtomically(join(this.dir, LOCK), formatYaml(fromPlain(contents, { kind: 'other', label: LOCK })));
  }
}

/** The commit at which the run that wrote this recipe file opened a hub model. Undefined unless the file is a lock file. */
export function lockedRevision(file: string, model: string): string | undefined {
  const text = readFileSync(file, 'utf8');
  if (!/^lock:/m.test(text)) return undefined;
  const stages: StageFacts[] = Object.values(parse(text, { logLevel: 'silent' }).lock?.stages ?? {});
  return stages.find((stage) => stage?.model?.name === model)?.model.revision;
}
