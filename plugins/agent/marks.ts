// For a small model that can read a screen but not give coordinates. The env draws the marks (`env.marks`), and a reply is one of
//   7          click mark 7
//   7 Hello    type Hello into mark 7
//   back, done
import { definePlugin, RecipeError, type Action } from 'recipe-rl';
import { repliesSoFar } from 'recipe-rl/plugins/agent/shared/page-prompt.js';
import type { MarksAgentOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/marks.schema.json' with { type: 'json' };

function read(reply: string): Action | undefined {
  if (reply === 'done' || reply === 'back') return { type: reply };
  const [, mark, text] = /^(\d+)(?: (.+))?$/.exec(reply) ?? [];
  if (mark === undefined) return undefined;
  // A number that is not on the screen is a wrong click, not a fault of format.
  return text === undefined ? { type: 'click', element: Number(mark) } : { type: 'type', element: Number(mark), text };
}

function write(action: Action): string {
  if (action.type === 'done' || action.type === 'back') return action.type;
  if (action.type === 'click') return String(action.element);
  if (action.type === 'type' && action.element !== undefined) return `${action.element} ${action.text}`;
  const what = action.type === 'type' ? 'a type without an element' : action.type;
  throw new RecipeError(`the agent marks can only click a mark, type into one, go back or end, but a demonstration has ${what}`);
}

export default definePlugin({
  slot: 'agent',
  name: 'marks',
  schema,
  needs: ['env'],
  create({ question }: MarksAgentOptions, { env }) {
    const actions: Action['type'][] = ['click', ...(['type', 'back'] as const).filter((type) => env.actions.includes(type))];
    return {
      observes: ['screenshot'] as const,
      actions,
      maxScreenshots: 1,

      // The image comes first, so that prompts with one screenshot share their longest part.
      messages: ({ screenshot, instruction }, history) => [
        {
          role: 'user',
          content: [
            { type: 'image', image: screenshot! },
            { type: 'text', text: [instruction, ...repliesSoFar(history), question].join('\n') },
          ],
        },
      ],

      parse(reply) {
        const action = read(reply.trim());
        return action && (action.type === 'done' || actions.includes(action.type)) ? action : undefined;
      },

      format: write,
    };
  },
});
