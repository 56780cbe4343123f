// Validates a resolved config against the config's schema and its plugins'. Each of ajv's errors becomes a message that says where the
// value was written, and what was probably meant.
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { messageOf } from '../base/errors.js';
import {
  childOf, entriesIn, isContainer, isList, isMap, MISSING, nodeAt, pathText, toPlain, walk, type Node, type Path,
} from '../config/node.js';
import { abridge, fail, type Problem } from '../config/problem.js';
import { floatText } from '../config/python.js';
import { didYouMean, suggestion } from '../config/suggest.js';
import { holdsSeveral } from '../plugin/slots.js';
import { CONFIG_SCHEMA, isSlot, pointerSteps, propertyOf, SLOT_NAMES, type Catalog, type Schema } from './catalog.js';
import { DEFAULT } from './fill-defaults.js';

export interface Finding extends Problem {
  /** Something is not set: no fault in a recipe whose stages each set it. */
  readonly isAbsence?: boolean;
  /** The key at fault. */
  readonly path?: Path;
}

type Plain = Record<string, unknown>;

const ajv = new Ajv({
  allErrors: true,
  useDefaults: true,
  verbose: true,
  strict: false,
  strictNumbers: true,
  validateSchema: false,
  meta: false,
  addUsedSchema: false,
  logger: false,
  code: { optimize: false },
});

const TYPE_NAMES: Readonly<Record<string, string>> = {
  integer: 'a whole number',
  number: 'a number',
  string: 'text',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
};

/** Top-level keys that belong somewhere else. */
const STRAY_KEYS: ReadonlyMap<string, string> = new Map([
  ['scale', 'choose a scale with scale=<name> on the command line, or with "override scale: <name>" at the end of defaults'],
  ['hydra', "a recipe has no hydra section: the run's folder is run.dir, and a sweep is given on the command line, with --multirun"],
]);

/** A part's name goes into dotted keys, formulas and the names of metrics. */
const PART_NAME = /^\p{L}[\p{L}\d_]*$/u;
const MOST_NESTED = 8;

const COMPARISONS: Readonly<Record<string, string>> = { '>=': 'at least', '>': 'above', '<=': 'at most', '<': 'below' };

function validatorOf(schema: Schema, owner: string): ValidateFunction {
  try {
    return ajv.compile(schema);
  } catch (error) {
    return fail(undefined, `the schema of ${owner} is not valid JSON Schema: ${messageOf(error)}`);
  }
}

/** A value for a message. Text that an interpolation gave may be a secret, and is not shown. */
function shown(node: Node): string {
  if (isContainer(node)) return isMap(node) ? 'a map' : 'a list';
  if (typeof node.value !== 'string') return typeof node.value === 'number' ? floatText(node.value) : String(node.value);
  return node.interpolation ? `the text from ${abridge(node.interpolation.text)}` : `the text ${abridge(JSON.stringify(node.value), 60)}`;
}

/** YAML reads `key:value` as one word. */
function spacingHint(text: string): string | undefined {
  const key = /^\w+(?=:[^\s/])/.exec(text)?.[0];
  return key && `put a space after the colon in ${key}:`;
}

function typeHint(node: Node, types: readonly string[]): string | undefined {
  const wantsNumber = types.includes('number') || types.includes('integer');
  if (node.interpolation?.text.startsWith('${oc.env:')) return `the environment gives text; write \${oc.decode:${node.interpolation.text}}`;
  if (node.value === null && node.origin.kind === 'file') return 'it is empty: give it a value, or remove the line';
  if (types.includes('string') && !isContainer(node) && node.value !== null) return 'put it in quotes';
  if (types.includes('array') && !isContainer(node) && node.value !== null) return 'put it in [ ]';
  if (typeof node.value === 'bigint' && wantsNumber) return 'it is too large';
  if (typeof node.value !== 'string') return undefined;
  if (types.includes('object') && !node.interpolation) return spacingHint(node.value);
  if (types.includes('null') && /^none$/i.test(node.value)) return 'write null';
  if (wantsNumber && /^[-+]?\d+,\d+$/.test(node.value)) return 'write a number with a decimal point, and without commas';
  if (wantsNumber && Number.isFinite(parseFloat(node.value)))
    return 'write a number without quotes, units or leading zeros, such as 8, 0.5 or 1e-6';
  return types.includes('boolean') ? 'write true or false, without quotes' : undefined;
}

function nested([key, ...rest]: readonly string[]): string {
  return rest.length === 0 ? `${key}: …` : `${key}: {${nested(rest)}}`;
}

/** The dotted keys of a schema that end in `name`. */
function keysEndingIn(name: string, schema: Schema): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => {
    return [...(key === name ? [key] : []), ...keysEndingIn(name, inner).map((rest) => `${key}.${rest}`)];
  });
}

class Validation {
  readonly findings: Finding[] = [];
  readonly config: Plain;

  constructor(
    private readonly tree: Node,
    private readonly catalog: Catalog,
  ) {
    this.config = toPlain(tree) as Plain;
    for (const [path, { value, interpolation }] of walk(tree)) {
      // An interpolation that failed has been reported, and has no reads.
      if (value !== MISSING || interpolation?.reads.length === 0) continue;
      this.report(path, 'is missing (???)', `set it: ${pathText(path)}=…`, true);
    }
    this.check(CONFIG_SCHEMA, this.config, [], 'a recipe');
    for (const slot of SLOT_NAMES) {
      const node = childOf(tree, slot);
      if (!node || node.value === MISSING) continue;
      if (holdsSeveral(slot)) this.several(slot, node);
      else this.single(slot, [slot], this.config);
    }
  }

  private report(path: Path, message: string, hint?: string, isAbsence?: boolean): void {
    const node = path.reduce<Node>((parent, key) => childOf(parent, key) ?? parent, this.tree);
    const isWritten = node.origin !== DEFAULT;
    const origin = isWritten && !(isAbsence && node.origin.kind === 'override') ? node.origin : this.tree.origin;
    this.findings.push({ origin, message: `${pathText(path)} ${message}`, hint, isAbsence, path });
  }

  private choices(slot: string): string {
    const names = this.catalog.names(slot);
    return names.length > 0 ? `${slot} plugins: ${names.join(', ')}` : `no ${slot} plugin is installed`;
  }

  private unknownPlugin(slot: string, path: Path, name: string): void {
    const { origin } = nodeAt(this.tree, path)!;
    const hint = suggestion(name, this.catalog.names(slot), `${slot} plugins`) ?? this.choices(slot);
    this.findings.push({ origin, message: `${abridge(name)} is not a known ${slot} plugin`, hint, path });
  }

  private single(slot: string, path: Path, holder: Plain): void {
    const node = nodeAt(this.tree, path)!;
    const name = childOf(node, 'plugin');
    if (!isMap(node)) return this.report(path, `must be a plugin's name or {plugin: name, …}, not ${shown(node)}`, this.choices(slot));
    if (!name) return this.report(path, 'names no plugin', this.choices(slot), true);
    if (name.value === MISSING) return;
    if (typeof name.value !== 'string') return this.report([...path, 'plugin'], `must be a name, not ${shown(name)}`, this.choices(slot));
    const plugin = this.catalog.find(slot, name.value);
    if (!plugin) return this.unknownPlugin(slot, [...path, 'plugin'], name.value);

    const key = String(path.at(-1));
    const { plugin: _name, ...options } = holder[key] as Plain;
    this.check(plugin.schema, options, path, `the ${slot} plugin ${plugin.name}`);
    if (plugin.wraps !== undefined && isMap(childOf(node, plugin.wraps))) this.single(slot, [...path, plugin.wraps], options);
    if (plugin.combines !== undefined) this.parts(slot, [...path, plugin.combines], options[plugin.combines] as Plain);
    holder[key] = { plugin: plugin.name, ...options };
  }

  private parts(slot: string, path: Path, holder: Plain): void {
    for (const [name, { value }] of entriesIn(nodeAt(this.tree, path))) {
      const at = [...path, name];
      if (!PART_NAME.test(String(name))) this.report(at, 'is not a valid name', 'use letters, digits and _, starting with a letter');
      else if (path.length > 2 * MOST_NESTED) this.report(at, `lies within more than ${MOST_NESTED} other plugins`, 'nest fewer of them');
      else if (value !== MISSING) this.single(slot, at, holder);
    }
  }

  private several(slot: string, node: Node): void {
    if (!isMap(node))
      return this.report([slot], `must be a list of plugins, or a map from their names to their options, not ${shown(node)}`);
    for (const [name, options] of node.value) {
      const plugin = this.catalog.find(slot, name);
      if (name === 'plugin' && !plugin)
        this.report([slot, name], 'is not a known key', `${slot} holds several plugins: write ${slot}: {name: {…}}`);
      else if (!plugin) this.unknownPlugin(slot, [slot, name], String(name));
      else if (options.value === null) this.report([slot, name], 'is empty', `write ${name}: {} for its defaults, or leave it out`);
      else this.check(plugin.schema, (this.config[slot] as Plain)[plugin.name], [slot, name], `the ${slot} plugin ${plugin.name}`);
    }
  }

  private check(schema: Schema, value: unknown, at: Path, owner: string): void {
    const validate = validatorOf(schema, owner);
    const errors = validate(value) ? [] : validate.errors!;
    const unions = errors.filter(({ keyword }) => keyword === 'anyOf' || keyword === 'oneOf');
    const reported = new Set<string>();
    for (const error of errors) {
      const { instancePath, keyword, schemaPath } = error;
      const path = [...at, ...pointerSteps(instancePath)];
      const isInUnion = unions.some((union) => schemaPath.startsWith(`${union.schemaPath}/`));
      if (isInUnion || keyword === 'if' || nodeAt(this.tree, path)?.value === MISSING || (at.length === 0 && isSlot(path[0]))) continue;
      if (keyword === 'additionalProperties') this.unknownKey(path, error, owner);
      else if (keyword === 'required') this.required([...path, error.params.missingProperty], error);
      else if (!reported.has(instancePath)) {
        const [message, hint] = this.wrongValue(path, error);
        this.report(path, message, hint ?? error.parentSchema?.description);
        reported.add(instancePath);
      }
    }
  }

  private required(path: Path, error: ErrorObject): void {
    const [first] = path;
    const hint =
      path.length === 1 && isSlot(first) ? this.choices(first) : propertyOf(error.parentSchema as Schema, path.at(-1)!)?.description;
    this.report(path, 'is required', hint, true);
  }

  private unknownKey(parent: Path, error: ErrorObject, owner: string): void {
    const key: string = error.params.additionalProperty;
    const known = Object.keys((error.parentSchema as Schema).properties ?? {});
    const slot = isSlot(parent[0]) ? parent[0] : undefined;
    const takers = slot ? this.catalog.taking(slot, [key]) : [];
    const elsewhere = this.keysNamed(key.split('.').at(-1)!);
    const byPart = this.keyForPart(parent, key);
    const near = didYouMean(key, slot && parent.length === 1 ? [...known, 'plugin'] : known);
    let hint = known.length > 0 ? suggestion(key, known, slot ? `${owner} takes` : 'known keys') : `${owner} takes no options`;
    const cause = spacingHint(key) ?? (parent.length === 0 ? STRAY_KEYS.get(key) : undefined);
    if (cause !== undefined) hint = cause;
    else if (key.includes('.')) hint = `in a file, a dotted key is one key; nest it: ${nested(key.split('.'))}`;
    else if (byPart !== undefined) hint = `did you mean ${byPart}?`;
    else if (takers.length > 0) hint = `it is an option of ${new Intl.ListFormat('en-GB').format(takers)}, not of ${owner}`;
    else if (near !== undefined) hint = near;
    else if (elsewhere.length > 0) hint = `did you mean ${elsewhere.join(' or ')}?`;
    this.report([...parent, key], 'is not a known key', hint);
  }

  /** Where the plugin that combines the one at `part` takes `key` for it, such as `weights.<name>` for `weight`. */
  private keyForPart(part: Path, key: string): string | undefined {
    const outer = part.slice(0, -2);
    const plugin = this.catalog.find(String(part[0]), nodeAt(this.tree, [...outer, 'plugin'])?.value);
    return plugin?.combines && propertyOf(plugin.schema, `${key}s`) ? pathText([...outer, `${key}s`, part.at(-1)!]) : undefined;
  }

  /** Where in this config a key of that name would be known. */
  private keysNamed(name: string): string[] {
    const inSlots = SLOT_NAMES.flatMap((slot) => {
      const plugin = this.catalog.find(slot, nodeAt(this.tree, [slot, 'plugin'])?.value);
      return plugin ? keysEndingIn(name, plugin.schema).map((key) => `${slot}.${key}`) : [];
    });
    return [...keysEndingIn(name, CONFIG_SCHEMA), ...inSlots];
  }

  /** What is wrong with the value at `path`, and a hint if there is a better one than the key's description. */
  private wrongValue(path: Path, { keyword, params, message, schema, data }: ErrorObject): [message: string, hint?: string] {
    const node = nodeAt(this.tree, path);
    const got = node ? shown(node) : JSON.stringify(data);
    if (keyword === 'type') {
      const types: string[] = [params.type].flat().flatMap((type: string) => type.split(','));
      const wanted = types.map((type) => TYPE_NAMES[type] ?? type).join(' or ');
      const isColon = isMap(node) && isList(nodeAt(this.tree, path.slice(0, -1))) && types.includes('string');
      return [`must be ${wanted}, not ${got}`, isColon ? 'text with ": " in it needs quotes' : node && typeHint(node, types)];
    }
    if (keyword === 'enum') {
      const allowed: string[] = params.allowedValues.map(String);
      return [`must be one of ${allowed.join(', ')}, not ${got}`, didYouMean(String(data), allowed)];
    }
    if (keyword === 'const') return [`must be ${JSON.stringify(schema)}, not ${got}`];
    if (params.comparison) return [`must be ${COMPARISONS[params.comparison]} ${params.limit}, not ${got}`];
    return [['not', 'anyOf', 'oneOf'].includes(keyword) ? `cannot be ${got}` : (message ?? 'is not valid').replace('NOT', 'not')];
  }
}

/** The config as plain values, and all that is wrong with it. */
export function validate(tree: Node, catalog: Catalog): { readonly config: Plain; readonly findings: readonly Finding[] } {
  return new Validation(tree, catalog);
}
