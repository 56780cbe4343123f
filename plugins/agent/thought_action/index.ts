import { definePlugin } from '../../../core/plugin/define.js';
import schema from '../../../schemas/agent/thought_action.schema.json' with { type: 'json' };
import type { ThoughtActionOptions } from '../../../schemas/options.js';
import { parse, spell } from './actions.js';
import { systemPrompt, THOUGHTS, userText } from './prompt.js';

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
