// Reads a config through its framework's table: the recipe's settings that result, and an account of what became of every key.
import { isDeepStrictEqual } from 'node:util';
import isEmpty from 'lodash/isEmpty.js';
import uniqBy from 'lodash/uniqBy.js';
import { MISSING, toPlain, type Node, type Origin } from '../../config/node.js';
import { collecting, problemText, type Problem } from '../../config/problem.js';
import { closest } from '../../config/suggest.js';
import { Foreign, Unsupported } from './foreign-config.js';
import { defaultsOf, rowsNaming, Unknown, type Framework, type Row, type Settings, type Status } from './table.js';

/** What became of one key. */
export interface Entry {
  readonly key: string;
  readonly fate: Status | 'unknown';
  readonly why?: string;
  /** Of a mapped or unsupported key. */
  readonly value?: unknown;
  /** What a mapped key set in the recipe, with the other keys of its row. */
  readonly sets?: Settings;
}

const LEFT_OPEN = new Unknown('the original leaves it to its launch command');

function isBlank(value: unknown): boolean {
  return value === null || (typeof value === 'object' && isEmpty(value));
}

export class Reading {
  /** The recipe's, by dotted key. */
  readonly settings = new Map<string, { value: unknown; origin?: Origin }>();
  /** One entry for each key of the config. */
  readonly account: readonly Entry[];
  /** The keys that the config left out, with the framework's defaults. */
  readonly defaulted: Record<string, unknown> = {};
  readonly departures: readonly string[];
  readonly problems: Problem[] = [];
  private readonly theirs: Foreign;
  private readonly rows: readonly Row[];
  private readonly results = new Map<Row, Settings>();
  /** Why each refused key is unsupported. */
  private readonly refused = new Map<string, string>();

  constructor(
    private readonly framework: Framework,
    tree: Node,
  ) {
    const theirs = (this.theirs = new Foreign(tree, defaultsOf(framework)));
    // A condition that cannot be worked out is reported, and its keys are then not unknown as well.
    this.rows = framework.table.filter((row) => this.attempt(() => row.when?.(theirs) ?? true) ?? row.fate === 'inert');
    for (const row of this.rows) if (row.read) this.apply(row);
    this.account = [...theirs.leaves].map(([key, node]) => this.entryOf(key, node));
    this.departures = framework.departures.filter(([when]) => this.attempt(() => when(theirs))).map(([, text]) => text);
    this.problems = uniqBy(this.problems, problemText);
  }

  private attempt<T>(work: () => T): T | undefined {
    return collecting(this.problems, () => {
      try {
        return work();
      } catch (error) {
        if (error instanceof Unsupported) this.refused.set(error.key, error.what);
        throw error;
      }
    });
  }

  private apply(row: Row): void {
    const { theirs } = this;
    const settings = Object.entries(this.attempt(() => row.read!(theirs)) ?? {}).filter(([, value]) => value !== undefined);
    const origin = row.keys.map((key) => theirs.origin(key)).find(Boolean);
    this.results.set(row, Object.fromEntries(settings));
    for (const [key, value] of settings) this.settings.set(key, { value: value === MISSING ? LEFT_OPEN : value, origin });
    for (const key of Object.keys(row.defaults ?? {})) {
      if (!theirs.has(key) && theirs.value(key) !== null) this.defaulted[key] = theirs.value(key);
    }
  }

  private neutralsOf(row: Row): unknown[] {
    return [this.attempt(() => this.theirs.evaluate(row.neutral)) ?? null].flat();
  }

  private entryOf(key: string, node: Node): Entry {
    const value = toPlain(node);
    const matches = rowsNaming(this.rows, key);
    const isNeutral = (row: Row): boolean => isBlank(value) || this.neutralsOf(row).some((neutral) => isDeepStrictEqual(neutral, value));
    const row = matches.find((each) => each.fate !== 'unsupported' || !isNeutral(each));
    if (!row) return matches[0] ? { key, fate: 'inert', why: 'at this value it does nothing' } : this.unknown(key, node, value);

    if (row.changesMathematics) {
      const [neutral] = this.neutralsOf(row);
      // Below a section that the row names, only removing the key is sure to do nothing.
      const instead = neutral === null && !row.keys.includes(key) ? undefined : Array.isArray(value) ? "'[]'" : String(neutral);
      this.attempt(() => this.theirs.refuse(key, row.why!, instead));
    }
    if (this.refused.has(key)) return { key, fate: 'unsupported', value, why: this.refused.get(key) };
    if (row.fate === 'mapped') return { key, fate: 'mapped', value, sets: this.results.get(row) };
    return { key, fate: row.fate, why: row.why, ...(row.fate === 'unsupported' && { value }) };
  }

  private unknown(key: string, { origin }: Node, value: unknown): Entry {
    const { title, table, unnamed: { release, defaults } = { release: '', defaults: {} } } = this.framework;
    // Hydra's `~` refuses a key that is null.
    let hint = `if it does not change the training, remove it ${value === null ? 'from the file' : `with the override '~${key}'`}`;
    if (Object.hasOwn(defaults, key)) {
      if (isDeepStrictEqual(defaults[key], value)) return { key, fate: 'inert', why: `it holds the default of ${title} ${release}` };
      const message = `${key} is known to the import only at ${title} ${release}'s default, ${JSON.stringify(defaults[key])}`;
      this.problems.push({ origin, message, hint });
      return { key, fate: 'unknown' };
    }
    const known = [...table.flatMap((row) => row.keys), ...Object.keys(defaults)];
    const isSection = (name: string): boolean => known.some((each) => each.startsWith(`${name}.`));
    if (isSection(key) && isBlank(value)) return { key, fate: 'inert', why: 'the section is empty' };
    if (!isSection(key) && !isSection(key.split('.')[0]!) && this.theirs.interpolated().has(key)) {
      return { key, fate: 'inert', why: 'it is a variable that other keys interpolate' };
    }
    const near = closest(key, known.filter((each) => !each.includes('*')));
    if (key.includes('"')) hint = 'in a file, a dotted key is one key: nest it';
    else if (near !== undefined && near !== key) hint = `did you mean ${near}? Otherwise, ${hint}`;
    const message = `${key} is not a key of ${title} that the import knows`;
    this.problems.push(isSection(key) ? { origin, message: `${key} must be a section of keys` } : { origin, message, hint });
    return { key, fate: 'unknown' };
  }
}
