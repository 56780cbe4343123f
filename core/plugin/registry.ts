import { Ajv } from 'ajv';
import { InputError } from '../errors.js';
import type { Plugin, SlotName } from './define.js';

/** A plugin, and the options that a recipe gives it. */
export interface Choice {
  readonly plugin: Plugin;
  readonly options: Readonly<Record<string, unknown>>;
}

export function findPlugin(plugins: readonly Plugin[], slot: SlotName, name: string): Plugin {
  const candidates = plugins.filter((plugin) => plugin.slot === slot);
  const found = candidates.findLast((plugin) => plugin.name === name);
  if (found) return found;
  const names = candidates.map((plugin) => plugin.name).join(', ');
  throw new InputError(`${slot}: there is no plugin named ${name}\n  known: ${names || 'none'}`);
}

/** What `model: auto` stands for. */
export function findModelPlugin(plugins: readonly Plugin[], modelName: string, modelType: unknown): Plugin {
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
export function checkedChoice(plugin: Plugin, given: Readonly<Record<string, unknown>>, key: string): Choice {
  const options = structuredClone(given);
  const validate = new Ajv({ useDefaults: true, strict: false, validateSchema: false }).compile(plugin.schema);
  if (validate(options)) return { plugin, options };
  const { instancePath, message, params } = validate.errors![0]!;
  const path = key + instancePath.replaceAll('/', '.');
  if ('additionalProperty' in params) throw new InputError(`${path}.${params.additionalProperty} is not a key of ${plugin.name}`);
  throw new InputError(`${path} ${message}`);
}
