// `recipe graph`: each stage's plugins and what each needs, as text or as a Mermaid diagram.
import { InputError } from '../../base/errors.js';
import type { SlotName } from '../../plugin/define.js';
import { INDIRECT, SLOTS, type Member, type Wiring } from '../../plugin/wiring.js';
import type { Report } from '../check/index.js';
import type { StageCheck } from '../check/stage.js';
import { parentOf, untrainedSource } from '../lineage.js';
import type { Recipe } from '../load.js';
import { columns } from './value-text.js';

interface SlotView {
  readonly slot: SlotName;
  /** Its plugins; one that holds others is `outer(inner)`. */
  readonly label: string;
  readonly needs: readonly SlotName[];
  /** Why it has no effect in this stage. */
  readonly noEffect?: string;
}

export interface StageView {
  readonly name: string;
  /** The earlier stage that it continues; without one it starts from `model`. */
  readonly parent?: string;
  readonly model: string;
  /** In the order in which they start. */
  readonly slots: readonly SlotView[];
}

/** A model that no plugin builds is reported as an error, and drawn like one that is not known yet. */
function membersOf(wiring: Wiring, slot: SlotName): Member[] {
  try {
    return wiring.members(slot);
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

function slotView(check: StageCheck, slot: SlotName): SlotView {
  const { wiring, stage } = check;
  const members = membersOf(wiring, slot);
  const nameOf = (member: Member): string => {
    const held = wiring.heldBy(member).map(nameOf).join(', ');
    return held ? `${member.plugin.name}(${held})` : member.plugin.name;
  };
  const names = members.map(nameOf).join(', ');
  const isAuto = slot === 'model' && stage.config.model.plugin === 'auto';
  const label = isAuto ? `auto${names && `: ${names}`}` : names || 'none';
  return { slot, label, needs: members.length > 0 ? wiring.needs(slot) : [], noEffect: check.noEffectOf(slot)?.reason };
}

function slotViews(check: StageCheck): SlotView[] {
  const seen = new Set<SlotName>();
  const visit = (slot: SlotName): SlotView[] => {
    if (seen.has(slot) || !SLOTS.includes(slot)) return [];
    seen.add(slot);
    const view = slotView(check, slot);
    return [...view.needs.flatMap(visit), view];
  };
  return SLOTS.flatMap(visit);
}

export function stageViews(recipe: Recipe, { stages }: Report): StageView[] {
  return recipe.stages.map((stage, index) => ({
    name: stage.name,
    parent: parentOf(recipe, stage)?.name,
    model: untrainedSource(recipe, stage).name,
    slots: slotViews(stages[index]!),
  }));
}

function heading({ name, parent, model }: StageView): string {
  return `stage ${name}, from ${parent === undefined ? model : `stage ${parent}`}`;
}

export function graphText(stages: readonly StageView[]): string {
  const paragraphs = stages.map((stage) => {
    const rows = stage.slots.map(({ slot, label, needs, noEffect }) => {
      const remarks = [needs.length > 0 && `needs ${needs.join(', ')}`, noEffect && `no effect: ${noEffect}`];
      return [slot, label, remarks.filter(Boolean).join('; ')];
    });
    return [heading(stage), ...columns(rows)].join('\n');
  });
  return paragraphs.join('\n\n');
}

/** Mermaid reads Markdown and HTML in a label, so all but plain characters become its entity codes. */
function quoted(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} .,:/_()-]/gu, (character) => `#${character.codePointAt(0)};`)}"`;
}

/** An arrow leads from a plugin to what uses it. It is dotted when the plugin has no effect in that stage. */
export function graphMermaid(stages: readonly StageView[]): string {
  const idOf = (name: string | undefined): string => `stage${stages.findIndex((stage) => stage.name === name)}`;
  const lines = stages.flatMap((stage) => {
    const id = idOf(stage.name);
    const edges = stage.slots.flatMap(({ slot, noEffect }) => {
      const users = stage.slots.filter(({ needs }) => needs.includes(slot)).map((user) => user.slot);
      return [...users, ...(INDIRECT.includes(slot) ? [] : ['loop'])].map((user) => {
        return `    ${id}_${slot} ${noEffect ? '-.->' : '-->'} ${id}_${user}`;
      });
    });
    return [
      `  subgraph ${id} [${quoted(heading(stage))}]`,
      ...stage.slots.map(({ slot, label }) => `    ${id}_${slot}[${quoted(`${slot}: ${label}`)}]`),
      `    ${id}_loop(["training loop"])`,
      ...edges,
      '  end',
      ...(stage.parent === undefined ? [] : [`  ${idOf(stage.parent)} ==> ${id}`]),
    ];
  });
  return ['flowchart LR', ...lines].join('\n');
}
