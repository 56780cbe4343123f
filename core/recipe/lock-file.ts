// `recipe.lock.yaml`: a run's resolved recipe, with the versions, hashes and later changes that its numbers depend on. It is itself a
// recipe, so running it repeats the run.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import cloneDeep from 'lodash/cloneDeep.js';
import get from 'lodash/get.js';
import omit from 'lodash/omit.js';
import omitBy from 'lodash/omitBy.js';
import set from 'lodash/set.js';
import { flush } from '../base/disk.js';
import { writeAtomically } from '../base/files.js';
import { ownVersion, versionIn } from '../base/paths.js';
import { refuseLater } from '../base/versioned.js';
import { escapeInterpolation } from '../config/interpolation.js';
import { fromPlain, toPlain, walk, type Node } from '../config/node.js';
import { formatYaml } from '../config/print.js';
import { Source } from '../config/source.js';
import type { StageDifference } from './differences.js';
import type { Recipe } from './load.js';
import { lockedPaperScale } from './paper-scale.js';
import { runDirectory } from './run-directory.js';

export const LOCK = 'recipe.lock.yaml';
/** What a sweep's folder has in place of a lock file. */
export const SWEEP = 'sweep.json';

/** The packages that a run's numbers depend on. */
const PACKAGES = ['onnxruntime-node', '@huggingface/tokenizers', '@huggingface/jinja', 'puppeteer-core', 'sharp'];

export type Hashes = Readonly<Record<string, string>>;

export interface SplitFacts {
  readonly count: number;
  readonly sha256: string;
}

export interface StageFacts {
  /** A hub model has its commit, and a folder the hash of its files. */
  readonly model: { readonly name: string; readonly revision?: string; readonly sha256?: string };
  /** The same of the objective's teacher, unless that is an earlier stage. */
  readonly teacher?: StageFacts['model'];
  readonly tasks: { readonly train: SplitFacts; readonly test: SplitFacts; readonly validation?: SplitFacts };
  /** A hash of each plugin's code, by `<slot>/<name>`, and of each source file that an option names, by its key. */
  readonly plugins?: Hashes;
  /** A hash of what that code imports, and of the other files that the env, the agent and the reward are given, such as a corpus. */
  readonly files?: Hashes;
  /** What `policy.precision` came to on the stage's device. */
  readonly precision?: string;
}

/** What a lock file has under `lock`, as far as it is read again. */
export interface Lock {
  readonly format?: number;
  readonly scale?: string;
  readonly versions?: Readonly<Record<string, string | undefined>>;
  readonly platform?: string;
  readonly stages?: Readonly<Record<string, StageFacts>>;
  /** In the folder of a `recipe eval`: the checkpoint or the model. */
  readonly evaluated?: string;
  readonly branched_from?: string;
  /** The settings that were changed on resuming or branching, with the `step` after which they held. */
  readonly changes?: readonly (StageDifference & { readonly step: number })[];
}

const PLATFORM = `${process.platform}-${process.arch}`;

function versions(): Record<string, string | undefined> {
  const { resolve } = createRequire(import.meta.url);
  // Not every package exports its package.json, so it is looked for where Node would look.
  const installed = (name: string): string | undefined => resolve.paths(name)?.map((dir) => versionIn(join(dir, name))).find(Boolean);
  return { 'recipe-rl': ownVersion(), node: process.versions.node, ...Object.fromEntries(PACKAGES.map((name) => [name, installed(name)])) };
}

/** A sentence for each way in which this installation is not that of the lock. */
export function softwareChanges(lock: Lock): string[] {
  const now: Lock['versions'] = { ...versions(), 'the platform': PLATFORM };
  const recorded = Object.entries({ ...lock.versions, 'the platform': lock.platform });
  return recorded.flatMap(([name, old]) => (old && now[name] && old !== now[name] ? `${name} is ${now[name]}, not ${old}` : []));
}

/**
 * The recipe for a lock file that replaces `file`. A value that `file` spells out and the run still uses stays, even if it would now be
 * hidden: this may be its only copy.
 */
function keepingValues({ lockable, config, stages, composition, file: source }: Recipe, file: string): Recipe['lockable'] {
  if (!existsSync(file)) return lockable;
  const old = readLockFile(file);
  const restored = (hidden: object, written: object, tree: Node, real: object): Recipe['lockable'] => {
    const kept = cloneDeep(hidden) as Recipe['lockable'];
    for (const [steps, { value: shown, origin }] of walk(tree)) {
      const path = steps.map(String);
      const [value, before]: unknown[] = [get(real, path), get(written, path)];
      if (typeof value !== 'string' || value === shown || typeof before !== 'string') continue;
      if (before === escapeInterpolation(value) || (origin.kind === 'file' && origin.file === source)) set(kept, path, before);
    }
    return kept;
  };
  const base = restored(lockable, old, composition.base.tree, config);
  for (const stage of lockable['stages'] ? stages : []) {
    // A stage lists only the sections that are not the recipe's.
    const whole = (contents: object): object => ({ ...omit(contents, 'stages'), ...get(contents, ['stages', stage.name]) });
    const own = restored(whole(lockable), whole(old), composition.stages.get(stage.name)!.tree, stage.config);
    set(base, ['stages', stage.name], omitBy(own, (section, key) => isDeepStrictEqual(section, base[key])));
  }
  return base;
}

/** Writes the file, and again as each stage starts. */
export class LockFile {
  private readonly stages: Map<string, StageFacts>;
  private readonly config: Recipe['lockable'];

  /** `earlier` is the lock of the run that this one goes on with, or evaluates. */
  constructor(
    private readonly dir: string,
    private readonly recipe: Recipe,
    private readonly earlier: Lock = {},
  ) {
    this.stages = new Map(Object.entries(earlier.stages ?? {}));
    this.config = keepingValues(recipe, join(dir, LOCK));
    this.write();
  }

  /** Gives the facts that the stage had before. */
  addStage(stage: string, facts: StageFacts): StageFacts | undefined {
    const known = this.stages.get(stage);
    this.stages.set(stage, facts);
    this.write();
    return known;
  }

  private write(): void {
    const { evaluated, branched_from, changes } = this.earlier;
    const lock = {
      format: 1,
      name: this.recipe.name,
      scale: this.recipe.scale,
      versions: versions(),
      platform: PLATFORM,
      directory: runDirectory(this.dir, this.recipe.lockable),
      stages: Object.fromEntries(this.stages),
      evaluated,
      branched_from,
      changes: changes?.length ? changes : undefined,
    };
    // The folder is wherever the lock file lies, and running the lock file must make a new one.
    const config = set(cloneDeep(this.config), 'run.dir', null);
    const paper = this.recipe.composition.paperScale();
    // JSON drops the facts that are undefined.
    const facts = { ...JSON.parse(JSON.stringify(lock)), paper_scale: paper && lockedPaperScale(paper) };
    const contents = { recipe: 1, lock: facts, ...config };
    writeAtomically(join(this.dir, LOCK), formatYaml(fromPlain(contents, { kind: 'other', label: LOCK })));
    flush(join(this.dir, LOCK));
  }
}

/** Read as every recipe file is, but with no plugin loaded and nothing checked. `lock` is absent unless it is a lock file. */
export function readLockFile(file: string): { readonly lock?: Lock } {
  const contents = (toPlain(new Source([]).read(file).root) ?? {}) as { lock?: Lock };
  refuseLater(file, contents.lock?.format);
  return contents;
}

/** The commit at which the run that wrote this recipe file opened a hub model. Undefined unless the file is a lock file. */
export function lockedRevision(file: string, model: string): string | undefined {
  const opened = Object.values(readLockFile(file).lock?.stages ?? {}).flatMap((stage) => [stage?.model, stage?.teacher]);
  return opened.find((facts) => facts?.name === model)?.revision;
}
