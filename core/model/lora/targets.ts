// Which layers a new adapter adapts.
import escapeRegExp from 'lodash/escapeRegExp.js';
import { InputError } from '../../base/errors.js';
import type { Adapter } from './adapter.js';

export function isTarget(layer: string, target: string): boolean {
  return layer === target || layer.endsWith(`.${target}`);
}

function isExcluded(layer: string, pattern: string): boolean {
  return new RegExp(`(^|\\.)${pattern.split(/\*+/).map(escapeRegExp).join('.*')}$`).test(layer);
}

export function isAdapted({ targetModules, excludeModules = [] }: Adapter, layer: string): boolean {
  return targetModules.some((target) => isTarget(layer, target)) && !excludeModules.some((pattern) => isExcluded(layer, pattern));
}

/** Refuses a name that matches none of the model's `layers`, and settings under which nothing would train. */
export function checkTargets(adapter: Adapter, layers: readonly string[]): void {
  const { targetModules, excludeModules = [] } = adapter;
  if (targetModules.length === 0) throw new InputError('lora.target_modules is empty, so nothing would train');
  const listed = (part: RegExp): string => [...new Set(layers.map((layer) => part.exec(layer)![0]))].join(', ');
  const idle = targetModules.find((target) => !layers.some((layer) => isTarget(layer, target)));
  if (idle !== undefined) {
    const known = listed(/[^.]+(\.\d+)?$/);
    throw new InputError(`lora.target_modules has ${idle}, which names no layer that can be adapted\n  this model has ${known}`);
  }
  const unmatched = excludeModules.find((pattern) => !layers.some((layer) => isExcluded(layer, pattern)));
  if (unmatched !== undefined) {
    const hint = layers.some((layer) => isExcluded(layer, `*${unmatched}*`))
      ? `it must match the end of a layer's name: write '*${unmatched}*' for every layer whose name holds it`
      : `the names of this model's layers start with ${listed(/^[^.]+(\.[^.]+)?/)}`;
    throw new InputError(`lora.exclude_modules has ${unmatched}, which names no layer that can be adapted\n  ${hint}`);
  }
  if (layers.some((layer) => isAdapted(adapter, layer))) return;
  throw new InputError('lora.exclude_modules leaves out every layer that lora.target_modules names, so nothing would train');
}
