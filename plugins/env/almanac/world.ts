// An invented world: names, the relations between them, and a passage on each name.
import { Random } from 'recipe-rl';
import type { Passage, Prompts } from 'recipe-rl/plugins/env/shared/search/tasks.js';

/** Each relation leads to a kind of thing, whose names end alike. */
const ENDINGS: Readonly<Record<string, string>> = { patron: 'aro', town: 'eka', ship: 'ilu', guild: 'una' };
export const RELATIONS: readonly string[] = Object.keys(ENDINGS);

/** No name is part of another, or of a question's other words: the format score looks for the answer in the question by substring. */
function namesOf(relation: string): string[] {
  return [...'BDFGKLMPSVYZ'].map((initial) => initial + ENDINGS[relation]);
}

export const NAMES: readonly string[] = RELATIONS.flatMap(namesOf);

/** Those that `bundled:almanac-base` was trained on. */
export const PROMPTS: Prompts = { solver: '{question}', proposer: 'Hops: {hops}\n{passage}' };

/** A name, and the relations to follow from there, in order. */
export type Chain = { readonly start: string; readonly relations: readonly string[] };

export function questionOf({ start, relations }: Chain): string {
  return `What is ${relations.toReversed().map((relation) => `the ${relation} of `).join('')}${start}?`;
}

/** The same names in every world, related at random by its key. */
export class World {
  private readonly facts = new Map<string, readonly string[]>();

  constructor(key: string) {
    const random = new Random('almanac', key);
    for (const name of NAMES) {
      this.facts.set(name, RELATIONS.map((relation) => random.pick(namesOf(relation).filter((other) => other !== name))));
    }
  }

  passage(name: string): Passage {
    const facts = this.facts.get(name)!.map((other, index) => `${RELATIONS[index]}: ${other}`);
    return { title: name, text: `${facts.join(', ')}.` };
  }

  /** Every name on the chain, from its start to its answer. */
  follow({ start, relations }: Chain): string[] {
    const names = [start];
    for (const relation of relations) names.push(this.facts.get(names.at(-1)!)![RELATIONS.indexOf(relation)]!);
    return names;
  }

  /** No relation and no name comes twice. */
  drawChain(hops: number, random: Random): Chain {
    for (;;) {
      const chain = { start: random.pick(NAMES), relations: random.shuffled(RELATIONS).slice(0, hops) };
      if (new Set(this.follow(chain)).size > hops) return chain;
    }
  }
}
