// The warnings "… has no effect in this run": for a setting that no stage uses, and for an override that a later one undoes.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import { childOf, isMap, nodeAt, pathText, walk, withChild, type Node, type Origin, type Path } from '../../config/node.js';
import type { Assignment } from '../../config/override.js';
import { originText, type Problem } from '../../config/problem.js';
import { closest } from '../../config/suggest.js';
import { holdsSeveral } from '../../plugin/slots.js';
import { defaultPlugin, isSlot } from '../catalog.js';
import { isSameSource } from '../composition.js';
import { DEFAULT } from '../fill-defaults.js';
import { isRead, keysRead, leavesOf, settingAt, withinStage } from '../keys.js';
import type { Recipe } from '../load.js';
import { SWEEP } from '../lock-file.js';
import { isUsers } from './blame.js';
import type { StageCheck } from './stage.js';

/** One value as it was written, which any number of stages may share. */
interface Setting {
  readonly key: string;
  readonly origin: Origin;
  /** Why it does nothing, and in which stages. */
  readonly reasons: Map<string, string[]>;
  hint?: string;
  isEffective: boolean;
  /** The user set it, or set what takes its effect away. */
  isUsers: boolean;
}

function originsIn(node: Node): Origin[] {
  return walk(node).map(([, { origin }]) => origin);
}

/** False for what only says "none" or "as usual", and for what is no setting of the run. */
function isSetting(recipe: Recipe, path: Path, { value, origin }: Node): boolean {
  const [section, option] = path;
  if (value === null || value instanceof Map || origin === DEFAULT || isSameSource(origin, recipe.composition.site)) return false;
  if (section === 'paper' || section === 'recipe' || section === 'from') return false;
  return !(option === 'plugin' && origin.kind !== 'override' && value === defaultPlugin(section!));
}

function settingsOf(recipe: Recipe, checks: readonly StageCheck[]): Setting[] {
  const trees = checks.map(({ derivation }) => derivation.tree);
  const read = keysRead(trees);
  const settings = new Map<string, Setting>();
  const settingOf = (path: Path, { origin }: Node): Setting => {
    // A value keeps its last name when a plugin is wrapped, and when a map is copied out of `vars`.
    const id = JSON.stringify([origin, String(path.at(-1))]);
    if (!settings.has(id)) {
      const key = pathText(path).replace(/\.plugin$/, '');
      settings.set(id, { key, origin, reasons: new Map(), isEffective: false, isUsers: isUsers(recipe, origin) });
    }
    return settings.get(id)!;
  };
  const written = (tree: Node): [Path, Node][] => leavesOf(tree).filter(([path, node]) => isSetting(recipe, path, node));
  // A value of `vars` may have been copied into a slot, and a failed interpolation does not say what it would have read.
  const copied = new Set(trees.flatMap((tree) => originsIn(withChild(tree, 'vars', undefined))));
  const isWhole = recipe.composition.problems.length === 0;

  for (const check of checks) {
    const { tree } = check.derivation;
    for (const [path, node] of written(tree)) {
      const key = pathText(path);
      const setting = settingOf(path, node);
      const noEffect = check.noEffectOf(key);
      const isUsed = isRead(key, read) || check.isFaulty(key);
      if (!isUsed && path[0] === 'vars' && isWhole && !originsIn(node).some((origin) => copied.has(origin))) {
        const near = closest(key.slice('vars.'.length), read.flatMap((other) => /^vars\.(.+)/.exec(other)?.[1] ?? []));
        setting.reasons.set('no interpolation reads it', []);
        setting.hint = near === undefined ? `refer to it as \${${key}}, or remove it` : `did you mean vars.${near}?`;
      } else if (!isUsed && noEffect) {
        setting.reasons.set(noEffect.reason, [...(setting.reasons.get(noEffect.reason) ?? []), check.stage.name]);
        setting.isUsers ||= noEffect.causes.some((cause) => isUsers(recipe, settingAt(tree, cause)?.origin));
      } else {
        setting.isEffective = true;
      }
    }
  }
  for (const [path, node] of isWhole ? written(recipe.composition.base.tree) : []) {
    const setting = settingOf(path, node);
    if (setting.reasons.size > 0) continue;
    setting.reasons.set('every stage replaces it with a setting of its own', []);
    setting.hint = 'set it under stages, or as an override, which wins in every stage';
  }
  return [...settings.values()];
}

/** The settings that do nothing in any stage. Those of one file with one reason share a warning. */
export function settingsWithoutEffect(recipe: Recipe, checks: readonly StageCheck[]): Problem[] {
  const unused = settingsOf(recipe, checks).filter(({ isEffective, isUsers }) => isUsers && !isEffective);
  const groups = groupBy(unused, ({ origin, reasons, hint, key }) => {
    return JSON.stringify([origin.kind === 'file' ? origin.file : origin, [...reasons], hint && key]);
  });
  return Object.values(groups).map((group) => {
    const { origin, reasons, hint } = group[0]!;
    const keys = [...new Set(group.map(({ key }) => key))];
    const message = `${new Intl.ListFormat('en-GB').format(keys)} ${keys.length === 1 ? 'has' : 'have'} no effect in this run`;
    if (reasons.size === 1) return { origin, message: `${message}: ${[...reasons.keys()][0]}`, hint };
    return { origin, message, hint: [...reasons].map(([reason, stages]) => `in stage ${stages.join(', ')}: ${reason}`).join('\n  ') };
  });
}

/** True for an override that sets one value, which then has the override as its origin. */
function setsValue({ action, path, value }: Assignment): boolean {
  const [section, ...rest] = withinStage(path);
  if (action === 'delete' || section === undefined || value instanceof Map || value === '???') return false;
  if (section === 'from' || (isSlot(section) && holdsSeveral(section) && rest.length < 2)) return false;
  return !(value === null && path[0] === 'stages');
}

/** A sweep gives each point a `run.dir` of its own, inside the folder that the user's `run.dir` names. */
function isPointFolder(dir: string | null): boolean {
  return dir !== null && existsSync(join(dirname(dir), SWEEP));
}

/** The overrides that a later one undid. */
export function undoneOverrides({ composition, config }: Recipe): Problem[] {
  const trees = [composition.base, ...composition.stages.values()].map(({ tree }) => tree);
  const surviving = new Set(trees.flatMap(originsIn).map((origin) => origin.kind === 'override' && origin.text));
  return composition.overrides.filter(setsValue).flatMap(({ key, path, origin }): Problem[] => {
    if (surviving.has(origin.text) || (key === 'run.dir' && isPointFolder(config.run.dir))) return [];
    const [tree, inner] = path[0] === 'stages' ? [composition.stages.get(path[1]!)?.tree, path.slice(2)] : [trees.at(-1), path];
    const node = nodeAt(tree, inner);
    const successor = [isMap(node) ? childOf(node, 'plugin') : node, nodeAt(tree, [inner[0]!, 'plugin'])]
      .map((candidate) => candidate?.origin)
      .find((candidate) => candidate?.kind === 'override');
    return [{ origin, message: `${key} has no effect in this run: ${successor ? originText(successor) : 'a later override'} undoes it` }];
  });
}
