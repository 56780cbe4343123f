import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { MISSING, type MapNode, type Node, isContainer, nodeAt, toPlain } from '../config/node.js';
import { ConfigError, type Problem } from '../config/problem.js';
import type { Plugin } from '../plugin/define.js';
import { Catalog } from '../recipe/catalog.js';
import { withoutSecrets } from '../recipe/secrets.js';
import { type Entry, type Reading, readThrough } from './account.js';
import { FRAMEWORKS, type FrameworkName } from './frameworks.js';
import { openForeign } from './open.js';
import { commentedYaml, completed, escaped, inSchemaOrder, treeOf } from './recipe.js';
import { Unknown } from './table.js';

export interface ImportOptions {
  readonly plugins: readonly Plugin[];
  /** Default: told from the file's sections. */
  readonly from?: FrameworkName;
}

export interface Imported extends Pick<Reading, 'account' | 'defaulted' | 'departures'> {
  readonly from: FrameworkName;
  /** The recipe's text. There is none unless there are no problems. */
  readonly recipe?: string;
  /** The keys that are left as `???`. */
  readonly missing: readonly string[];
  readonly problems: readonly Problem[];
}

/** Whether an interpolation in it could not be resolved. */
function failed(node: Node | undefined): boolean {
  if (isContainer(node)) return [...node.value.values()].some(failed);
  return node?.value === MISSING && node.interpolation !== undefined;
}

/** `shown` is `tree` without its secrets. */
function withoutSecret(entry: Entry, tree: Node, shown: Node): Entry {
  const [value, hidden] = [tree, shown].map((root) => nodeAt(root, entry.key.split('.'))).map((node) => node && toPlain(node));
  return 'value' in entry && !isDeepStrictEqual(value, hidden) ? { ...entry, value: hidden } : entry;
}

/** Turns a NeMo RL or verl config into a recipe. A file that cannot be composed throws a `ConfigError`. */
export function importConfig(file: string, overrides: readonly string[], { plugins, from }: ImportOptions): Imported {
  const { name, tree, unresolved } = openForeign(file, overrides, from);
  const framework = FRAMEWORKS[name];
  const shown = withoutSecrets(tree as MapNode, process.env, false);
  const reading = readThrough(framework, tree);
  const { defaulted, departures } = reading;
  const account = reading.account.map((entry) => withoutSecret(entry, tree, shown));
  const isRead = ({ fate }: Entry): boolean => fate === 'mapped' || fate === 'unsupported' || fate === 'unknown';
  const needsUnresolved = account.some((entry) => isRead(entry) && failed(nodeAt(tree, entry.key.split('.'))));
  if (needsUnresolved && unresolved.length > 0) throw new ConfigError(unresolved);
  const catalog = new Catalog(plugins);
  // A row that was refused leaves its slot half set, which the schemas would only complain of again.
  const problems = reading.problems.length > 0 ? reading.problems : completed(reading, catalog).problems;

  const envs = catalog.names('env').join(', ');
  const settings = inSchemaOrder(
    new Map([
      ['recipe', { value: 1 }],
      ['paper.title', { value: `${basename(file)}, imported from ${framework.title}` }],
      ['paper.departures', { value: departures }],
      ['env', { value: new Unknown(`in place of the original's data and environment; one of your own, or one of: ${envs}`) }],
      // Both frameworks send the task's messages through the chat template.
      ['agent', { value: 'chat' }],
      ...reading.settings,
    ] as [string, { value: unknown }][]),
  );
  const missing = settings.filter(([, { value }]) => value instanceof Unknown).map(([key]) => key);
  const recipe = problems.length === 0 ? commentedYaml(escaped(treeOf(settings)) as MapNode) : undefined;
  return { from: name, recipe, missing, account, defaulted, departures, problems };
}
