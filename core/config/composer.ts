// Composition from start to end: the files are merged, the overrides applied in order, and the interpolations resolved. In the `nemo-rl`
// dialect `defaults` names parent files, and there are no groups.
import { existsSync } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import { applyOverride } from './apply-override.js';
import { DefaultsList } from './defaults-list.js';
import { withHydraResolvers } from './hydra-job.js';
import { inherit } from './inherit.js';
import { refuseMalformed } from './interpolation.js';
import { merge, type MergeOptions, type MergePolicy } from './merge.js';
import { emptyMap, entriesIn, isMap, withChild, type MapNode, type Node, type Origin } from './node.js';
import { isSweep, parseAssignments, parseOverride, type Assignment, type Override } from './override.js';
import { displayPath, fail, type Problem } from './problem.js';
import { spell, valueOf } from './python.js';
import { Resolution } from './resolve.js';
import { environmentOf, type ResolveOptions } from './resolvers.js';
import { isFile, isFolder, Source, type ConfigFile } from './source.js';
import { suggestion } from './suggest.js';
import { expandSweep } from './sweep.js';

export interface ComposeOptions extends ResolveOptions {
  readonly dialect?: 'hydra' | 'nemo-rl';
}

interface ComposerOptions extends ComposeOptions {
  readonly policy?: MergePolicy;
  readonly source?: Source;
  /** Lies under all the files. */
  readonly beneath?: readonly Node[];
  /** Takes the warnings about the files' text in place of `onWarning`. */
  readonly onFileWarning?: (problem: Problem) => void;
}

/** The config once one more file or override has been laid over it. */
export interface Layer {
  readonly cause: Origin;
  /** What kind of layer it is, where an application has its own. */
  readonly note?: string;
  readonly tree: MapNode;
}

interface Merged {
  readonly tree: MapNode;
  readonly layers: readonly Layer[];
  readonly choices: ReadonlyMap<string, string | null>;
}

const MOST_CACHED = 64;

function isForHydra({ key }: Override): boolean {
  return /^hydra[./]/.test(key);
}

/** Composes one primary file any number of times. Files are parsed once, and merged once per choice of options. */
export class Composer {
  readonly rules: MergeOptions;
  private readonly primary: ConfigFile;
  private readonly source: Source;
  private readonly merges = new Map<string, Merged>();
  private readonly start = new Date();

  constructor(
    file: string,
    private readonly options: ComposerOptions = {},
  ) {
    const path = resolve(file);
    this.source = options.source ?? new Source([dirname(path)]);
    if (isFolder(path)) fail(undefined, `${displayPath(path)} is a folder`, 'name the YAML file in it');
    if (!isFile(path)) {
      if (existsSync(path)) fail(undefined, `${displayPath(path)} is a pipe or a device`, 'a config must be a file: save it as one');
      const beside = this.source.options('').map((name) => `${name}.yaml`);
      fail(
        undefined,
        `there is no file ${displayPath(path)}`,
        suggestion(`${basename(path, extname(path))}.yaml`, beside, 'beside it are'),
      );
    }
    this.primary = this.source.read(path);
    if (!isMap(this.primary.root)) fail(this.primary.root.origin, 'the primary config must be a map, not a list');
    this.rules = { environment: environmentOf(options), policy: options.policy };
  }

  /** The merged files, and the overrides of values, which are still to be applied. */
  mergeFiles(overrides: readonly Assignment[], skipMissing: boolean = false): Merged & { readonly values: readonly Assignment[] } {
    const isHydra = this.options.dialect !== 'nemo-rl';
    const groups: Assignment[] = [];
    const values: Assignment[] = [];
    for (const override of overrides) {
      if (isHydra && !this.options.policy && isForHydra(override)) {
        // Hydra's own groups and defaults are not here, so a key need not exist, and only a sweep's axis can be deleted.
        if (override.action !== 'delete' && !override.key.includes('/')) values.push({ ...override, action: 'force' });
        else if (/^hydra\.sweeper\.params\b/.test(override.key)) values.push(override);
      } else {
        (isHydra && !(override.value instanceof Map) && this.source.hasGroup(override.key) ? groups : values).push(override);
      }
    }
    const key = JSON.stringify([skipMissing, groups.map(({ origin }) => origin.text)]);
    let merged = this.merges.get(key);
    if (!merged) {
      merged = isHydra ? this.mergeDefaults(groups, skipMissing) : this.mergeInherited();
      if (this.merges.size >= MOST_CACHED) this.merges.clear();
      this.merges.set(key, merged);
    }
    return { ...merged, values };
  }

  /** The resolved config. `number` is that of a sweep's job, from 0. */
  compose(overrides: readonly string[], number?: number): Node {
    return this.draft(overrides, number).resolution.wholeTree();
  }

  /** A plain config with its overrides, ready to be resolved. */
  draft(texts: readonly string[], number?: number): Merged & { readonly resolution: Resolution } {
    const overrides = parseAssignments(texts);
    const merged = this.overridden(overrides);
    const { tree, choices } = merged;
    const { environment } = this.rules;
    if (this.options.dialect === 'nemo-rl') return { ...merged, resolution: new Resolution(tree, environment) };
    const job = { file: this.primary.path, overrides: overrides.filter((each) => !isForHydra(each)), choices, number, start: this.start };
    return { ...merged, resolution: new Resolution(withChild(tree, 'hydra', undefined), withHydraResolvers(environment, tree, job)) };
  }

  /** The overrides of each job of a sweep. */
  jobs(overrides: readonly string[]): string[][] {
    if (this.options.dialect === 'nemo-rl') fail(undefined, 'the nemo-rl dialect has no sweeps', 'leave out --multirun');
    const parsed = overrides.map(parseOverride);
    const swept = parsed.find((override) => isSweep(override.argument) && isForHydra(override));
    if (swept) fail(swept.origin, `${swept.key} cannot be swept`);
    const fixed = parsed.filter(({ argument }) => !isSweep(argument)).map(({ origin }) => origin.text);
    const resolution = new Resolution(this.overridden(parseAssignments(fixed), true).tree, this.rules.environment);
    const place = resolution.placeAt(['hydra', 'sweeper', 'params']);
    const axes = entriesIn(place && resolution.wholeTree(place)).map(([key, node]) => {
      if (node.value === null) fail(node.origin, `hydra.sweeper.params.${key} is empty`, 'give the values to sweep, such as 1,2,3');
      return parseOverride(`${key}=${spell(valueOf(node))}`);
    });
    return expandSweep([...axes, ...parsed], (group) => this.source.options(group));
  }

  private overridden(overrides: readonly Assignment[], skipMissing: boolean = false): Merged {
    const { values, ...files } = this.mergeFiles(overrides, skipMissing);
    let { tree } = files;
    const layers = values.map((override) => ({ cause: override.origin, tree: (tree = applyOverride(tree, override, this.rules)) }));
    return { tree, layers: [...files.layers, ...layers], choices: files.choices };
  }

  private mergeInherited(): Merged {
    const tree = inherit(this.primary, this.source, this.rules);
    return { tree, layers: [{ cause: tree.origin, tree }], choices: new Map() };
  }

  private mergeDefaults(groups: readonly Assignment[], skipMissing: boolean): Merged {
    const { source, primary, rules } = this;
    const environment = { ...rules.environment, warn: this.options.onFileWarning ?? rules.environment.warn };
    const { layers: files, choices } = new DefaultsList(primary, groups, { source, environment, skipMissing });
    // An application with a policy reports it when it resolves, together with the other faults.
    if (!rules.policy) refuseMalformed(files);
    let tree = emptyMap(primary.root.origin);
    const layers = [...(this.options.beneath ?? []), ...files].map((file) => {
      tree = merge(tree, file, rules);
      return { cause: file.origin, tree };
    });
    return { tree: { ...tree, origin: primary.root.origin }, layers, choices };
  }
}
