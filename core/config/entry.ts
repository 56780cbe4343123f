import { type Node, type Origin, childOf, isList, isMap } from './node.js';
import { fail } from './problem.js';
import type { ConfigFile } from './source.js';

/** One option of a group, several, or none. */
export type Selection = string | readonly string[] | null;

/** An item of a defaults list: `group@package: option`, or `group/name@package`. */
export interface Entry {
  readonly kind: 'self' | 'config' | 'group';
  /** As written: empty for a file beside its parent, and with a leading `/` when it starts at the root. */
  readonly group: string;
  readonly selection: Selection;
  readonly package?: string;
  readonly optional?: boolean;
  readonly override?: boolean;
  readonly origin: Origin;
}

/** The group and package of the file that lists an entry. */
export interface Scope {
  readonly group: string;
  readonly package: string;
}

export function configEntry(path: string, rest: Pick<Entry, 'package' | 'optional' | 'origin'>): Entry {
  const slash = path.lastIndexOf('/');
  return { ...rest, kind: 'config', group: slash === 0 ? '/' : path.slice(0, Math.max(0, slash)), selection: path.slice(slash + 1) };
}

function splitPackage(text: string): [name: string, target: string | undefined] {
  const at = text.indexOf('@');
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}

function selectionOf(node: Node, group: string): Selection {
  if (node.value === null || typeof node.value === 'string') return node.value;
  if (isList(node) && node.value.every((item) => typeof item.value === 'string')) return node.value.map((item) => item.value as string);
  return fail(
    node.origin,
    `in defaults, ${group} takes the name of an option, a list of names or null`,
    'quote a name that looks like a number',
  );
}

function entryOf(item: Node): Entry {
  const { origin } = item;
  if (typeof item.value === 'string') {
    const [path, target] = splitPackage(item.value);
    if (path !== '_self_') return configEntry(path, { package: target, origin });
    return target === undefined ? { kind: 'self', group: '', selection: null, origin } : fail(origin, '_self_ takes no @package');
  }
  const [pair, extra] = isMap(item) ? item.value : [];
  if (!pair || extra || typeof pair[0] !== 'string') {
    fail(origin, 'an entry of defaults is a file name or one "group: option"', 'start each entry with its own "- "');
  }
  const [name, target] = splitPackage(pair[0]);
  const words = name.split(' ');
  const group = words.pop()!;
  if (group === '') fail(origin, 'this entry of defaults names no group');
  const selection = selectionOf(pair[1], group);
  return {
    kind: 'group',
    group,
    selection,
    package: target,
    optional: words.includes('optional'),
    override: words.includes('override'),
    origin,
  };
}

export function entriesOf(file: ConfigFile): Entry[] {
  const list = isMap(file.root) ? childOf(file.root, 'defaults') : undefined;
  if (!list) return [];
  if (!isList(list))
    fail(list.origin, 'defaults must be a list', "write each entry after a dash; for NeMo RL's files, add --dialect nemo-rl");
  const entries = list.value.map(entryOf);
  const second = entries.filter((entry) => entry.kind === 'self')[1];
  return second ? fail(second.origin, '_self_ is listed twice in defaults') : entries;
}

/** The entry's group as a path from the config root. */
export function groupOf(entry: Entry, scope: Scope): string {
  return entry.group.startsWith('/') ? entry.group.slice(1) : [scope.group, entry.group].filter(Boolean).join('/');
}

/** The dotted key at which the entry's file merges: by the entry's `@package`, else the file's header, else the group. */
export function packageOf(entry: Entry, scope: Scope, header?: string): string {
  let own = entry.package === '_here_' ? '' : entry.package;
  if (own?.includes('_group_')) own = `_global_.${own.replaceAll('_group_', groupOf(entry, scope).replaceAll('/', '.'))}`;
  own ??= header === undefined ? entry.group.replace(/^\//, '').replaceAll('/', '.') : `_global_.${header}`;
  return [scope.package, own]
    .filter(Boolean)
    .join('.')
    .replace(/^.*_global_.?/, '');
}

/** How an override names the entry: its group, and its package when that is not the group's own. */
export function choiceKeyOf(entry: Entry, scope: Scope): string {
  const [group, target] = [groupOf(entry, scope), packageOf(entry, scope)];
  return target === group.replaceAll('/', '.') ? group : `${group}@${target || '_global_'}`;
}
