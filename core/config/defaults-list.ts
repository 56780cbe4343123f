// Hydra's defaults list: which files make up a config, in what order, and under which key (the package) each one merges.
import { childOf, isInterpolation, isList, isMap, MISSING, nest, withChild, type Node, type Origin } from './node.js';
import type { Assignment } from './override.js';
import { fail, originText } from './problem.js';
import { Resolution, type Environment } from './resolve.js';
import { checkInclusion, type ConfigFile, type Source } from './source.js';
import { suggestion } from './suggest.js';

/** One option of a group, several, or none. */
type Selection = string | readonly string[] | null;

/** An item of a defaults list: `group@package: option`, or `group/name@package`. */
interface Entry {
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
interface Scope {
  readonly group: string;
  readonly package: string;
}

function configEntry(path: string, rest: Pick<Entry, 'package' | 'optional' | 'origin'>): Entry {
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
function groupOf(entry: Entry, scope: Scope): string {
  return entry.group.startsWith('/') ? entry.group.slice(1) : [scope.group, entry.group].filter(Boolean).join('/');
}

/** The dotted key at which the entry's file merges: by the entry's `@package`, else the file's header, else the group. */
function packageOf(entry: Entry, scope: Scope, header?: string): string {
  let own = entry.package === '_here_' ? '' : entry.package;
  if (own?.includes('_group_')) own = `_global_.${own.replaceAll('_group_', groupOf(entry, scope).replaceAll('/', '.'))}`;
  own ??= header === undefined ? entry.group.replace(/^\//, '').replaceAll('/', '.') : `_global_.${header}`;
  return [scope.package, own]
    .filter(Boolean)
    .join('.')
    .replace(/^.*_global_.?/, '');
}

/** How an override names the entry: its group, and its package when that is not the group's own. */
function choiceKeyOf(entry: Entry, scope: Scope): string {
  const [group, target] = [groupOf(entry, scope), packageOf(entry, scope)];
  return target === group.replaceAll('/', '.') ? group : `${group}@${target || '_global_'}`;
}

interface DefaultsOptions {
  readonly source: Source;
  readonly environment: Environment;
  /** Leave out groups that are still `???`; a sweep will choose them. */
  readonly skipMissing?: boolean;
}

/** A change of a group's option, or its deletion, that waits for the group to turn up. */
interface Request {
  readonly selection: Selection;
  readonly origin: Origin;
  used?: boolean;
}

interface Parent extends Scope {
  /** The files that led here, the primary first. */
  readonly trail: readonly ConfigFile[];
  readonly isInterpolated: boolean;
}

function isHydraGroup(group: string): boolean {
  return group.startsWith('hydra/');
}

/** Walks the defaults lists from last entry to first, so that an `override` is met before the entry that it changes. */
export class DefaultsList {
  /** Each file's content under its package, in merge order. */
  readonly layers: readonly Node[];
  /** The option chosen for each group. */
  readonly choices = new Map<string, string | null>();
  private readonly choosers = new Map<string, Origin>();
  private readonly changes = new Map<string, Request>();
  private readonly deletions = new Map<string, Request>();
  private readonly appended: Entry[] = [];
  private readonly included = new Set<string>();
  private files = 0;

  /** `overrides` are those that name a group. */
  constructor(
    primary: ConfigFile,
    overrides: readonly Assignment[],
    private readonly options: DefaultsOptions,
  ) {
    for (const override of overrides) this.request(override);
    const top: Parent = { group: '', package: '', trail: [], isInterpolated: false };
    this.layers = this.file(primary, configEntry('', { origin: primary.root.origin }), top, this.appended);
    for (const [key, { used, origin, selection }] of this.changes) {
      if (used) continue;
      const [group] = key.split('@');
      const listed = [...this.choices.keys()].filter((known) => known.split('@')[0] === group);
      const append =
        origin.kind === 'override' ? `to add it, write +${origin.text}` : `to add it, list "${key}: ${selection}" without override`;
      fail(origin, `cannot override ${key}: no defaults list has it`, listed.length > 0 ? `did you mean ${listed.join(' or ')}?` : append);
    }
    for (const [key, { used, origin, selection }] of this.deletions) {
      if (!used) fail(origin, `cannot delete ${key}${selection === null ? '' : `=${selection}`}: no defaults list has it`);
    }
  }

  private request({ action, key, package: target, value, origin }: Assignment): void {
    const name = target === undefined ? key : `${key}@${target}`;
    if (action === 'force')
      fail(origin, `++ does not apply to the config group ${key}`, `write ${key}=… to change it, or +${key}=… to add it`);
    if (action === 'delete' && (value === null || typeof value === 'string'))
      return void this.deletions.set(name, { selection: value, origin });
    const isSelection = typeof value === 'string' || (Array.isArray(value) && value.every((item) => typeof item === 'string'));
    if (action === 'delete' || !isSelection) {
      const hint = value === null ? `to leave it out, write ~${name}` : `options: ${this.options.source.options(key).join(', ')}`;
      fail(origin, `${key} is a config group, and takes the name of an option or a list of names`, hint);
    }
    const selection = value as Selection;
    if (action === 'add') this.appended.push({ kind: 'group', group: key, package: target, selection, origin });
    else this.changes.set(name, { selection, origin });
  }

  private file(file: ConfigFile, entry: Entry, parent: Parent, appended: readonly Entry[] = []): Node[] {
    checkInclusion(file.path, parent.trail.map(({ path }) => path), ++this.files, entry.origin);
    file.warnings.forEach(this.options.environment.warn);

    const trail = [...parent.trail, file];
    const scope: Parent = { ...parent, group: groupOf(entry, parent), package: packageOf(entry, parent, file.package), trail };
    const listed = this.takeOverrides(entriesOf(file), scope);
    if (listed.length === 0 && entry.kind === 'group') this.include(choiceKeyOf(entry, parent), entry.origin);
    if (!listed.some(({ kind }) => kind === 'self')) listed.push({ kind: 'self', group: '', selection: null, origin: entry.origin });

    const content = isMap(file.root) ? withChild(file.root, 'defaults', undefined) : file.root;
    const own = nest(scope.package === '' ? [] : scope.package.split('.'), content);
    const children = [...listed, ...appended].reverse().map((child): Node[] | Entry => {
      if (child.kind === 'self') return [own];
      const chosen = this.changed(child, scope);
      return isInterpolation(chosen.group) || isInterpolation(chosen.selection) ? chosen : this.entry(chosen, scope);
    });
    const known = children.every(Array.isArray) ? this.choices : new Map(this.choices);
    const late = (child: Entry): Node[] => this.entry(this.interpolated(child, known), { ...scope, isInterpolated: true });
    return children
      .map((child) => (Array.isArray(child) ? child : late(child)))
      .reverse()
      .flat();
  }

  private include(key: string, origin: Origin): void {
    if (this.included.has(key)) fail(origin, `${key} is listed more than once in defaults`, `to change it, write "override ${key}: …"`);
    this.included.add(key);
  }

  /** Notes the `override` entries, and returns the others. */
  private takeOverrides(entries: readonly Entry[], scope: Parent): Entry[] {
    let last: string | undefined;
    for (const entry of entries) {
      if (entry.kind === 'self') continue;
      const key = choiceKeyOf(entry, scope);
      if (!entry.override) {
        if (last === undefined) continue;
        fail(entry.origin, `this entry (${key || entry.selection}) follows "override ${last}"`, 'overrides go at the end of defaults');
      }
      last = key;
      if (scope.isInterpolated) fail(entry.origin, `override ${key} is not allowed in a file that an interpolation chose`);
      if (!isHydraGroup(key) && !this.changes.has(key)) this.changes.set(key, { selection: entry.selection, origin: entry.origin });
    }
    return entries.filter((entry) => !entry.override);
  }

  private changed(entry: Entry, scope: Scope): Entry {
    const change = entry.kind === 'group' ? this.changes.get(choiceKeyOf(entry, scope)) : undefined;
    if (!change) return entry;
    change.used = true;
    return { ...entry, selection: change.selection, origin: change.origin };
  }

  /** An interpolation in an entry sees the groups' choices, not the config. */
  private interpolated(entry: Entry, choices: ReadonlyMap<string, string | null>): Entry {
    const { origin } = entry;
    const text = entry.kind === 'group' ? String(entry.selection) : `${entry.group.replace(/[^/]$/, '$&/')}${entry.selection}`;
    const visible = new Map<string, Node>([...choices].map(([key, value]) => [key, { value, origin }]));
    const resolution = new Resolution({ value: visible.set('defaults', { value: text, origin }), origin }, this.options.environment);
    const { value } = resolution.wholeTree(resolution.root.child('defaults'));
    if (typeof value !== 'string') fail(origin, `in defaults, ${text} must give the name of an option`);
    return entry.kind === 'group' ? { ...entry, selection: value } : configEntry(value, entry);
  }

  private entry(entry: Entry, parent: Parent): Node[] {
    const { selection, origin } = entry;
    if (typeof selection === 'object' && selection !== null) {
      const option = (name: string): Node[] => {
        if (isInterpolation(name)) fail(origin, `in defaults, a list of options cannot hold the interpolation ${name}`);
        return this.entry(configEntry(`${entry.group}/${name}`, entry), parent);
      };
      return selection.toReversed().map(option).reverse().flat();
    }
    if (entry.kind === 'group' && !this.choose(choiceKeyOf(entry, parent), selection, origin)) return [];
    if (selection === null || (selection === MISSING && this.options.skipMissing)) return [];

    const { source } = this.options;
    const base = entry.kind === 'config' && source.base?.([entry.group, selection].filter(Boolean).join('/'), parent.trail.at(-1)!);
    if (base) return this.file(base, { ...entry, group: '' }, parent);
    const group = groupOf(entry, parent);
    const file = source.find(group === '' ? selection : `${group}/${selection}`);
    if (file) return this.file(file, entry, parent);
    if (selection === MISSING) {
      const key = choiceKeyOf(entry, parent);
      fail(origin, `${key} must be chosen`, `add ${key}=<option>; options: ${source.options(group).join(', ')}`);
    }
    return entry.optional || isHydraGroup(group) ? [] : this.failOnAbsentFile(group, selection, origin);
  }

  /** Records a group's option; false when the group is deleted. */
  private choose(key: string, option: string | null, origin: Origin): boolean {
    const deletion = this.deletions.get(key);
    if (deletion && (deletion.selection === null || deletion.selection === option)) {
      deletion.used = true;
      return false;
    }
    const other = this.choices.get(key);
    if (other !== undefined && other !== option) {
      // The walk goes backwards, so the other entry is the later one, and the one to change.
      fail(
        this.choosers.get(key),
        `${key} is listed more than once, as ${option} (${originText(origin)}) and as ${other}`,
        `to change it, write "override ${key}: ${other}" in defaults, or ${key}=${other}`,
      );
    }
    this.choices.set(key, option);
    this.choosers.set(key, origin);
    return true;
  }

  private failOnAbsentFile(group: string, name: string, origin: Origin): never {
    const { source } = this.options;
    const message = group === '' ? `defaults names ${name}, which was not found` : `${group} has no option ${name} (${group}/${name}.yaml)`;
    if (source.options(group, '.yml').includes(name)) fail(origin, message, `rename ${name}.yml to ${name}.yaml`);
    const known = [...source.options(group), ...(group === '' ? (source.baseNames?.() ?? []) : [])];
    const hints = [suggestion(name, known, 'options'), group === '' && source.absenceHint];
    return fail(origin, message, hints.filter(Boolean).join('\n  ') || undefined);
  }
}
