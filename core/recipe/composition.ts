// How a recipe was composed, beyond its values: each layer, choice and override. The checks and `recipe explain` read it.
import type { Layer } from '../config/composer.js';
import type { MapNode, Node, Origin, Path } from '../config/node.js';
import type { Assignment } from '../config/override.js';
import { problemText, type Problem } from '../config/problem.js';

/** Each stage's config at `scale=paper`, with its `from`; `???` is a value that the user gives. Empty when that does not compose. */
export type PaperScale = ReadonlyMap<string, MapNode>;

/** How the config of the recipe, or of one stage, came about. */
export interface Derivation {
  /** Resolved, with a stage's `from`. Secrets of the environment are references. */
  readonly tree: MapNode;
  /** The tree after each file and override, before the schemas' defaults. */
  readonly layers: readonly Layer[];
  /** The keys whose values were refused. */
  readonly faults: readonly Path[];
}

export interface Composition {
  readonly base: Derivation;
  readonly stages: ReadonlyMap<string, Derivation>;
  /** The option of each group, such as `scale`. */
  readonly choices: ReadonlyMap<string, string | null>;
  /** The overrides of values, in order. */
  readonly overrides: readonly Assignment[];
  /** A lock file's facts. */
  readonly lock?: Node;
  /** Where the site defaults are written. */
  readonly site?: Origin;
  /** Composed when it is first asked for. Undefined for a recipe that has no `scale=paper`. */
  readonly paperScale: () => PaperScale | undefined;
  /** What the loader found wrong. Empty in a recipe that has loaded. */
  readonly problems: readonly Problem[];
}

export function isSameSource(a: Origin | undefined, b: Origin | undefined): boolean {
  return a?.kind === 'file' && b?.kind === 'file' ? a.file === b.file : a !== undefined && a === b;
}

/** Each stage's problems as one list. Those that only some of the stages have say which. */
export function acrossStages(stages: ReadonlyMap<string, readonly Problem[]>): Problem[] {
  const found = new Map<string, { problem: Problem; names: Set<string> }>();
  for (const [name, problems] of stages) {
    for (const problem of problems) {
      const text = problemText(problem);
      found.set(text, { problem, names: (found.get(text)?.names ?? new Set<string>()).add(name) });
    }
  }
  return [...found.values()].map(({ problem, names }) => {
    return names.size === stages.size ? problem : { ...problem, message: `${problem.message} (in stage ${[...names].join(', ')})` };
  });
}

/** Files first, each from its top. */
export function byPlace({ origin: a }: Problem, { origin: b }: Problem): number {
  if (a?.kind !== 'file' || b?.kind !== 'file') return Number(b?.kind === 'file') - Number(a?.kind === 'file');
  return Number(a.file > b.file) - Number(a.file < b.file) || a.line - b.line || a.column - b.column;
}
