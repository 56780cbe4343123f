// OpenAdapt's desktop agent: one screenshot and the goal in, a line of thought and one action out.
import { definePlugin, type Action } from 'recipe-rl';
import type { ThoughtActionOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/thought_action.schema.json' with { type: 'json' };
import { parse, spell } from './actions.js';

export function systemPrompt(syntax: 'call' | 'json'): string {
  const example = (action: Action): string => spell(action, syntax);
  return `You work a computer for its user. Each message has a screenshot and a goal, and you answer with one step towards that goal.

A position is two fractions of the screen: x runs from 0 at the left edge to 1 at the right, y from 0 at the top to 1 at the bottom.
Give them to two decimals, and aim at the middle of the element.

There are four actions:
${example({ type: 'tap', point: [0.25, 0.6] })} clicks at a position
${example({ type: 'type', text: 'some words' })} types into the field that has the focus
${example({ type: 'wait', seconds: 1 })} lets the screen settle
${example({ type: 'done' })} says that the goal is reached

Answer in two lines: "Thought:" with your reason, then "Action:" with exactly one action.`;
}

export const GOAL = 'Goal: ';
export const HISTORY = '\n\nYour actions so far:';
export const REQUEST = '\n\nWhat is the next action?\n\nThought: <why>\nAction: <one action>';

/** For demonstrations, which come without reasons. */
export const THOUGHTS: Partial<Record<Action['type'], string>> = {
  tap: 'The next step is a click.',
  type: 'The field is ready for the text.',
  wait: 'The screen has not settled.',
  done: 'The goal is reached.',
};

export function userText(goal: string, earlier: readonly string[]): string {
  const history = earlier.map((action, index) => `\n${index + 1}. ${action}`).join('');
  return GOAL + goal + (history && HISTORY + history) + REQUEST;
}

export default definePlugin({
  slot: 'agent',
  name: 'thought_action',
  schema,
  create: ({ syntax, action_history: remembers }: ThoughtActionOptions) => ({
    observes: ['screenshot'] as const,
    actions: ['tap', 'type', 'wait'] as const,
    maxScreenshots: 1,
    messages({ instruction, screenshot }, history) {
      const earlier = remembers ? history.flatMap(({ action }) => (action ? spell(action, syntax) : [])) : [];
      return [
        { role: 'system', content: systemPrompt(syntax) },
        {
          role: 'user',
          content: [
            { type: 'image', image: screenshot! },
            { type: 'text', text: userText(instruction, earlier) },
          ],
        },
      ];
    },
    parse: (reply, { screenshot }) => parse(reply, screenshot!),
    format: (action) => `Thought: ${THOUGHTS[action.type]}\nAction: ${spell(action, syntax)}`,
  }),
});
