// An agent for a text-only model on a web page: it lists the page's elements, and a reply is the number of the one to click.
import { definePlugin, RecipeError, type Turn } from 'recipe-rl';
import { elementLine } from 'recipe-rl/plugins/agent/shared/page-prompt.js';
import type { ElementListOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/element_list.schema.json' with { type: 'json' };

/** The list already shows what earlier clicks did, so one line stands for all earlier turns. */
function recap(history: readonly Turn[]): string[] {
  const clicked = history.flatMap(({ action }) => (action?.type === 'click' ? [action.element] : []));
  return clicked.length === 0 ? [] : [`Clicked so far: ${clicked.join(', ')}`];
}

export default definePlugin({
  slot: 'agent',
  name: 'element_list',
  schema,
  create: ({ system_prompt }: ElementListOptions) => ({
    observes: ['elements'] as const,
    actions: ['click'] as const,

    messages: ({ instruction, elements = [] }, history) => [
      { role: 'system', content: system_prompt },
      { role: 'user', content: [...elements.map(elementLine), instruction, ...recap(history)].join('\n') },
    ],

    // A number that is not listed is a wrong click, not a fault of format.
    parse: (reply) => (/^\d+$/.test(reply.trim()) ? { type: 'click', element: Number(reply) } : undefined),

    format(action) {
      if (action.type !== 'click') throw new RecipeError(`the agent element_list can only click, but a demonstration has ${action.type}`);
      return String(action.element);
    },
  }),
});
