// Loads a recipe: merges its files, lays out its stages, fills in defaults, resolves interpolations and validates each stage. A draft is a
// recipe that has come through all this with errors, so that they can be reported together.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import isString from 'lodash/isString.js';
import once from 'lodash/once.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { Composer } from '../config/composer.js';
import { Config, type Provenance } from '../config/config.js';
import { childOf, MISSING, nodeAt, toPlain, withChild, type Key, type MapNode, type Node, type Path } from '../config/node.js';
import { parseAssignments, parseOverride, type Assignment } from '../config/override.js';
import { formatJson } from '../config/print.js';
import { ConfigError, fail, problemText, type Problem } from '../config/problem.js';
import { Resolution } from '../config/resolve.js';
import { closest } from '../config/suggest.js';
import { expandSweep } from '../config/sweep.js';
import type { Plugin } from '../plugin/define.js';
import { Catalog } from './catalog.js';
import { acrossStages, byPlace, type Composition, type Derivation, type PaperScale } from './composition.js';
import { DEFAULT_GUARDS, fillDefaults, RELEASED_SPLITS, withoutReleased } from './fill-defaults.js';
import { findRecipe, isRecipe, nameOf, recipeAt } from './find.js';
import { RecipeRules } from './merge-rules.js';
import { paperFile, paperFileOfLock, paperScaleInLock, paperScaleOf } from './paper-scale.js';
import { withMovedPaths, withTypedPaths } from './paths.js';
import { openProject, openRunProject, type Project } from './project.js';
import { directoryEnteredFor, recordedDirectory, typedDirectory } from './run-directory.js';
import { withoutSecrets } from './secrets.js';
import { RecipeSource, textOfFile } from './source.js';
import { layOut, ONLY_STAGE } from './stages.js';
import { validate, type Finding } from './validate.js';

export interface Stage {
  readonly name: string;
  /** An earlier stage or a model. */
  readonly from?: string;
  readonly config: RecipeConfig;
}

export interface Recipe {
  readonly name: string;
  readonly file: string;
  /** The option chosen with `scale=`, when the recipe has scales. */
  readonly scale?: string;
  /** The recipe without its stages. What every stage sets for itself may be absent here. */
  readonly config: RecipeConfig;
  readonly stages: readonly Stage[];
  /** The built-in ones and the project's. */
  readonly plugins: readonly Plugin[];
  /** With a `lock` key added, a file of this loads as the same stages. Write it with `formatYaml`: recipes are YAML 1.1. */
  readonly lockable: Record<string, unknown>;
  /** The resolved recipe; each stage lists the sections in which it differs. Secrets of the environment stay references. */
  readonly resolved: Config;
  readonly composition: Composition;
  /** Where a value came from, in the recipe or in one stage. */
  origin(key: string | Path, stage?: string): Provenance | undefined;
}

export interface LoadOptions {
  readonly plugins: readonly Plugin[];
  readonly cwd?: string;
}

/** The recipe or one stage, resolved and checked. */
interface ResolvedStage {
  readonly tree: MapNode;
  readonly from?: Node;
  readonly config: RecipeConfig;
  readonly findings: readonly Finding[];
}

function withStart({ tree, from }: ResolvedStage): MapNode {
  return from ? { ...tree, value: new Map([['from', from], ...tree.value]) } : tree;
}

function withLast(tree: MapNode, key: string): MapNode {
  return withChild(withChild(tree, key, undefined), key, childOf(tree, key));
}

function startProblems(stages: ReadonlyMap<string, ResolvedStage>, cwd: string): Problem[] {
  const names = [...stages.keys()];
  return [...stages].flatMap(([name, { from }], index): Problem[] => {
    if (!from || from.value === MISSING) return [];
    const { value, origin } = from;
    const key = `stages.${name}.from`;
    if (typeof value !== 'string' || value === '') return [{ origin, message: `${key} must name an earlier stage or a model` }];
    if (names.indexOf(value) >= index) return [{ origin, message: `${key} names ${value}, which does not come before ${name}` }];
    const near =
      names.includes(value) || /[/:]/.test(value) || existsSync(resolve(cwd, value)) ? undefined : closest(value, names.slice(0, index));
    return near === undefined ? [] : [{ origin, message: `${key} names ${value}, which is not a stage`, hint: `did you mean ${near}?` }];
  });
}

/** One tree for the recipe and its stages, in which a stage has its `from` and the sections that differ from the recipe's. */
function summarise(base: ResolvedStage, stages: ReadonlyMap<string, ResolvedStage>, render: (tree: MapNode) => MapNode): MapNode {
  const root = render(base.tree);
  if (stages.size === 0) return root;
  const differs = ([key, section]: [Key, Node]): boolean => {
    const shared = childOf(root, key);
    return !shared || formatJson(shared) !== formatJson(section);
  };
  const entries = [...stages].map(([name, stage]): [Key, Node] => {
    const whole = render(withStart(stage));
    return [name, { value: new Map([...whole.value].filter(differs)), origin: root.origin }];
  });
  return withChild(root, 'stages', { value: new Map(entries), origin: root.origin });
}

/** A recipe's files, which load with any overrides. */
export class RecipeFiles {
  private readonly catalog: Catalog;
  private readonly source: RecipeSource;
  private readonly composer: Composer;
  private readonly lock: Node | undefined;
  /** Hydra would go on with a warning, but in a recipe each of these is a value that its author did not mean. */
  private readonly typos: Problem[] = [];
  private readonly paperScale = once(() => this.findPaperScale());

  /** Overrides were typed in `cwd`. `directory` is where a lock file's own paths start, if that has been looked for. */
  constructor(
    readonly file: string,
    private readonly project: Project,
    private readonly cwd: string,
    private readonly directory?: string,
  ) {
    this.catalog = new Catalog(project.plugins);
    this.source = new RecipeSource(file, project.recipeFolders);
    const { primary } = this.source;
    if (!isRecipe(primary)) {
      const marker = childOf(primary.root, 'recipe');
      const problem = marker
        ? { origin: marker.origin, message: 'recipe must be 1, without quotes: this version reads no other format' }
        : { origin: primary.root.origin, message: 'this file is not a recipe', hint: 'a recipe has the top-level key "recipe: 1"' };
      throw new ConfigError([...primary.warnings, problem]);
    }
    this.lock = childOf(primary.root, 'lock');
    const format = childOf(this.lock, 'format');
    if (this.lock && format?.value !== 1n)
      fail((format ?? this.lock).origin, 'lock.format must be 1, the only format that this version reads');
    this.composer = new Composer(file, {
      source: this.source,
      policy: new RecipeRules(this.catalog),
      beneath: this.lock ? [RELEASED_SPLITS] : [DEFAULT_GUARDS, ...(project.defaults ? [project.defaults] : [])],
      resolvers: {
        'recipe.dir': ([name], { origin }) => this.source.folderOf(name === undefined ? undefined : String(name), origin),
        'recipe.text': (args) => textOfFile(args.map((path) => (this.isElsewhere && isString(path) ? resolve(cwd, path) : path))),
      },
      onFileWarning: (problem) => this.typos.push(problem),
    });
  }

  private get isElsewhere(): boolean {
    return this.directory !== undefined && this.directory !== this.cwd;
  }

  /** Another file, with the same project and directory. */
  sibling(file: string): RecipeFiles {
    return new RecipeFiles(file, this.project, this.cwd, this.directory ?? this.cwd);
  }

  /** The overrides of each point of a sweep. */
  jobs(overrides: readonly string[]): string[][] {
    return expandSweep(overrides.map(parseOverride), (group) => this.source.options(group));
  }

  /** The options of a group such as `scale`. */
  options(group: string): string[] {
    return this.source.options(group);
  }

  load(overrides: readonly string[]): Recipe {
    const recipe = this.draft(overrides);
    if (recipe.composition.problems.length > 0) throw new ConfigError(recipe.composition.problems);
    return recipe;
  }

  /** The recipe as far as it composes. Its configs hold to their types only if `composition.problems` is empty. */
  draft(overrides: readonly string[]): Recipe {
    const { tree, layers, choices, values } = this.composer.mergeFiles(parseAssignments(overrides));
    this.refuseScale(values);
    const problems = [...this.typos];
    const context = { rules: this.composer.rules, catalog: this.catalog, isLock: this.lock !== undefined, problems };
    const layout = layOut(withLast(this.moved(withChild(tree, 'lock', undefined)), 'guard'), values, context);
    const resolved = (own: MapNode, isStage: boolean): ResolvedStage =>
      this.resolveStage({ ...own, origin: tree.origin }, layout.stages, isStage);
    const base = resolved(layout.base, false);
    const staged = new Map([...layout.stages].map(([name, own]) => [name, resolved(own, true)]));
    const stages = staged.size > 0 ? staged : new Map([[ONLY_STAGE, base]]);

    const inStages = new Set([...stages.values()].flatMap(({ findings }) => findings.map(problemText)));
    problems.push(...acrossStages(new Map([...stages].map(([name, { findings }]) => [name, findings]))));
    problems.push(...startProblems(staged, this.directory ?? this.cwd));
    problems.push(...base.findings.filter((finding) => !finding.isAbsence && !inStages.has(problemText(finding))));

    const { variables } = this.composer.rules.environment;
    const readable: Node = { value: new Map([...staged].map(([name, stage]) => [name, stage.tree])), origin: tree.origin };
    const hide = (own: MapNode, escape: boolean): MapNode => withoutSecrets(own, variables, escape, withChild(own, 'stages', readable));
    const derive = (name: string, stage: ResolvedStage): Derivation => ({
      tree: hide(withStart(stage), false),
      layers: [...layers, ...(layout.layers.get(stage === base ? '' : name) ?? [])],
      faults: stage.findings.flatMap(({ path }) => (path ? [path] : [])),
    });
    const locked = (key: string): string | undefined => {
      const value = nodeAt(this.lock, [key])?.value;
      return typeof value === 'string' ? value : undefined;
    };
    return {
      name: locked('name') ?? nameOf(this.file),
      file: this.file,
      scale: choices.get('scale') ?? locked('scale'),
      config: base.config,
      stages: [...stages].map(([name, { from, config }]) => ({ name, ...(from && { from: from.value as string }), config })),
      plugins: this.project.plugins,
      lockable: toPlain(summarise(base, staged, (own) => hide(withoutReleased(own), true))) as Record<string, unknown>,
      resolved: new Config(summarise(base, staged, (own) => hide(own, false))),
      composition: {
        base: derive('', base),
        stages: new Map([...stages].map(([name, stage]) => [name, derive(name, stage)])),
        choices,
        overrides: values,
        lock: this.lock,
        site: this.lock ? undefined : this.project.defaults?.origin,
        paperScale: this.paperScale,
        problems: problems.toSorted(byPlace),
      },
      origin(key, name) {
        const stage = name === undefined ? base : stages.get(name);
        return stage && new Config(stage.tree).origin(key);
      },
    };
  }

  private moved(tree: MapNode): MapNode {
    const then = recordedDirectory(this.source.primary.root as MapNode)?.path;
    return then === undefined || (this.directory ?? then) === then ? tree : withMovedPaths(tree, then, this.directory!);
  }

  private rebased(tree: MapNode, isResolved: boolean): MapNode {
    return this.isElsewhere ? withTypedPaths(tree, this.cwd, this.directory!, isResolved) : tree;
  }

  private findPaperScale(): PaperScale | undefined {
    const locked = this.lock && paperScaleInLock(this.lock, this.catalog);
    if (locked) return new Map([...locked].map(([name, tree]) => [name, this.moved(tree)]));
    const file = this.lock ? paperFileOfLock(this.source, this.project.recipeFolders) : paperFile(this.source);
    if (file === undefined || (!this.lock && !this.options('scale').includes('paper'))) return undefined;
    try {
      // Site defaults are this machine's, not the paper's.
      const files = new RecipeFiles(file, { ...this.project, defaults: undefined }, this.directory ?? this.cwd);
      const hasOne = files.source.choosesScale && files.options('scale').includes('paper');
      return hasOne ? paperScaleOf(files.draft(['scale=paper']).composition) : undefined;
    } catch (error) {
      if (error instanceof ConfigError) return new Map();
      throw error;
    }
  }

  private refuseScale(values: readonly Assignment[]): void {
    const override = values.find(({ key }) => key === 'scale');
    if (!override) return;
    if (this.lock) fail(override.origin, 'a lock file is already at one scale', 'to choose another, run the recipe itself');
    fail(override.origin, `${nameOf(this.file)} has no scales`, 'a scale is a file scale/<name>.yaml beside the recipe');
  }

  private resolveStage(own: MapNode, stages: ReadonlyMap<string, MapNode>, isStage: boolean): ResolvedStage {
    const { rules } = this.composer;
    // `stages` is there for interpolations to read, and is no part of the result.
    const given = this.rebased(withChild(own, 'stages', { value: stages, origin: own.origin }), false);
    const filled = fillDefaults(given, this.catalog, rules.environment);
    const resolution = new Resolution(filled, rules.environment);
    const entries = new Map<Key, Node>();
    const findings: Finding[] = [];
    for (const key of filled.value.keys()) {
      if (key === 'stages') continue;
      entries.set(key, resolution.tree(resolution.root.child(key)));
      // The run folder comes from the recipe's own `run`, so no stage can make up for it.
      findings.push(...resolution.problems.splice(0).map((problem) => ({ ...problem, isAbsence: key !== 'run' })));
    }
    const from = isStage ? entries.get('from') : undefined;
    if (from) entries.delete('from');
    const tree = this.rebased({ value: entries, origin: own.origin }, true);
    const checked = validate(tree, this.catalog);
    return {
      tree,
      from: from?.value === null ? undefined : from,
      config: checked.config as unknown as RecipeConfig,
      findings: [...findings, ...checked.findings],
    };
  }
}

/** `ref` is a recipe's name, a YAML or lock file, or the folder of a recipe or a run. */
export async function openRecipe(ref: string, { plugins, cwd = typedDirectory() }: LoadOptions): Promise<RecipeFiles> {
  const [typed, directory] = [resolve(cwd), directoryEnteredFor(recipeAt(resolve(cwd, ref)))];
  const project = await ((directory ?? typed) === typed ? openProject(typed, plugins) : openRunProject(directory!, typed, plugins));
  const file = findRecipe(ref, project.recipeFolders, cwd);
  return new RecipeFiles(file, project, typed, directoryEnteredFor(file));
}

/** Composes and checks a recipe. A `ConfigError` lists all that is wrong with it. */
export async function loadRecipe(ref: string, overrides: readonly string[], options: LoadOptions): Promise<Recipe> {
  return (await openRecipe(ref, options)).load(overrides);
}
