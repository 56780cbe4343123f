// Finds the plugin that a config names for each slot, and checks what those plugins need of each other. It creates none of them.
import { Ajv } from 'ajv';
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../base/errors.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Plugin, SlotName } from './define.js';
import { holdsSeveral } from './slots.js';

/** A plugin in a slot: the options that a recipe gives it, and the dotted key that holds them. */
export interface Member {
  readonly key: string;
  readonly plugin: Plugin;
  readonly options: Readonly<Record<string, unknown>>;
}

function findPlugin(plugins: readonly Plugin[], slot: SlotName, name: string): Plugin {
  const candidates = plugins.filter((plugin) => plugin.slot === slot);
  const found = candidates.findLast((plugin) => plugin.name === name);
  if (found) return found;
  const names = candidates.map((plugin) => plugin.name).join(', ');
  throw new InputError(`${slot}: there is no plugin named ${name}\n  known: ${names || 'none'}`);
}

/** What `model: auto` stands for. */
function findModelPlugin(plugins: readonly Plugin[], modelName: string, modelType: unknown): Plugin {
  const models = plugins.filter((plugin) => plugin.slot === 'model');
  const found = models.findLast((plugin) => plugin.modelTypes?.includes(modelType as string));
  if (found) return found;
  const known = models.flatMap((plugin) => plugin.modelTypes ?? []).join(', ');
  throw new InputError(
    `${modelName} has model_type ${JSON.stringify(modelType)} in its config.json, and no model plugin builds that\n` +
      `  set policy.model_name to a model of one of these types: ${known}`,
  );
}

/** For options that the recipe's loader cannot check, since the plugin is not known until the graph is built. */
function checkedMember(key: string, plugin: Plugin, given: Member['options']): Member {
  const options = structuredClone(given);
  const validate = new Ajv({ useDefaults: true, strict: false, validateSchema: false }).compile(plugin.schema);
  if (validate(options)) return { key, plugin, options };
  const { instancePath, message, params } = validate.errors![0]!;
  const path = key + instancePath.replaceAll('/', '.');
  if ('additionalProperty' in params) throw new InputError(`${path}.${params.additionalProperty} is not a key of ${plugin.name}`);
  throw new InputError(`${path} ${message}`);
}

/** These are built and checked before the model is opened, so a recipe whose env cannot run here downloads nothing. */
export const BEFORE_MODEL: readonly SlotName[] = ['env', 'corruption', 'agent', 'tasks', 'reward'];
export const SLOTS: readonly SlotName[] = [
  ...BEFORE_MODEL,
  ...(['model', 'batch', 'advantage', 'clipping', 'kl', 'objective', 'lora', 'optimizer', 'scheduler', 'backend', 'sampler'] as const),
  ...(['executor', 'guard', 'logger'] as const),
];

/** The loop never calls these: they act only through a plugin that needs them. */
export const INDIRECT: readonly SlotName[] = ['clipping', 'kl'];

/** Plugins that do not fit together. `keys` are the settings that chose them. */
export class IncompatibleError extends InputError {
  constructor(
    readonly keys: readonly string[],
    message: string,
  ) {
    super(message);
  }
}

export class Wiring {
  /** Set once the model is open; `model: auto` has no plugin until then. */
  files: ModelFiles | undefined;

  constructor(
    private readonly config: RecipeConfig,
    private readonly plugins: readonly Plugin[],
  ) {}

  /** The plugins that fill a slot. */
  members(slot: SlotName): Member[] {
    const value = this.config[slot] as Record<string, unknown> | undefined;
    if (value === undefined) throw new InputError(`the recipe has no ${slot}\n  add ${slot}=<plugin>; \`recipe list\` shows the plugins`);
    if (holdsSeveral(slot)) {
      const members = Object.entries(value as Record<string, Member['options']>);
      return members.map(([name, options]) => ({ key: `${slot}.${name}`, plugin: findPlugin(this.plugins, slot, name), options }));
    }
    const { plugin: name, ...options } = value;
    if (slot !== 'model' || name !== 'auto') return [{ key: slot, plugin: findPlugin(this.plugins, slot, name as string), options }];
    if (!this.files) return [];
    return [checkedMember(slot, findModelPlugin(this.plugins, this.files.name, this.files.config.model_type), options)];
  }

  wrappedBy({ key, plugin, options }: Member): Member | undefined {
    if (plugin.wraps === undefined) return undefined;
    const { plugin: name, ...inner } = options[plugin.wraps] as Record<string, unknown>;
    return checkedMember(`${key}.${plugin.wraps}`, findPlugin(this.plugins, plugin.slot, String(name)), inner);
  }

  /** The plugins that a member combines, by their names. */
  partsOf({ key, plugin: { slot, combines }, options }: Member): [name: string, part: Member][] {
    if (combines === undefined) return [];
    const parts = Object.entries((options[combines] ?? {}) as Record<string, Member['options']>);
    return parts.map(([name, { plugin: chosen, ...own }]) => {
      return [name, { key: `${key}.${combines}.${name}`, plugin: findPlugin(this.plugins, slot, String(chosen)), options: own }];
    });
  }

  /** The plugins that a member wraps or combines. */
  heldBy(member: Member): Member[] {
    return [this.wrappedBy(member) ?? [], this.partsOf(member).map(([, part]) => part)].flat();
  }

  /** The slot's members, each followed by those that it holds, at any depth. */
  withWrapped(slot: SlotName): Member[] {
    const tree = (member: Member): Member[] => [member, ...this.heldBy(member).flatMap(tree)];
    return this.members(slot).flatMap(tree);
  }

  needs(slot: SlotName): SlotName[] {
    return [...new Set(this.withWrapped(slot).flatMap(({ plugin }) => plugin.needs ?? []))];
  }

  checkNeeds(slot: SlotName, path: readonly SlotName[] = []): void {
    if (path.includes(slot)) {
      const ring = path.slice(path.indexOf(slot));
      // Named from the same slot, wherever the walk came in.
      const start = ring.indexOf(SLOTS.find((each) => ring.includes(each))!);
      const cycle = [...ring.slice(start), ...ring.slice(0, start + 1)];
      const finding = `these slots need each other in a cycle: ${cycle.join(' → ')}`;
      throw new IncompatibleError(cycle, `${finding}\n  choose another plugin for one of them`);
    }
    for (const { key, plugin } of this.withWrapped(slot)) {
      for (const need of plugin.needs ?? []) {
        if (!SLOTS.includes(need)) {
          throw new IncompatibleError([key], `${slot} ${plugin.name} needs ${need}, which is not a slot\n  slots: ${SLOTS.join(', ')}`);
        }
        this.checkNeeds(need, [...path, slot]);
      }
    }
  }
}
