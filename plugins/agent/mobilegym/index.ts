import type { Message } from '../../../core/chat/types.js';
import { definePlugin } from '../../../core/plugin/define.js';
import type { Observation, Turn } from '../../../core/train/types.js';
import schema from '../../../schemas/agent/mobilegym.schema.json' with { type: 'json' };
import type { MobilegymAgentOptions } from '../../../schemas/options.js';
import { compact } from './compact.js';
import { json } from './json.js';

/** The first turn states the task; later ones count the steps. */
function userText(observation: Observation, step: number, restate: boolean): string {
  if (step === 0) return `[Task] ${observation.instruction}`;
  return restate ? `[Step ${step + 1}] ${observation.instruction}` : `[Step ${step + 1}] `;
}

export default definePlugin({
  slot: 'agent',
  name: 'mobilegym',
  schema,
  create({ style, restate_task: restate }: MobilegymAgentOptions) {
    const grammar = { json, compact }[style];
    return {
      observes: ['screenshot'] as const,
      actions: ['tap', 'swipe', 'type', 'back', 'home'] as const,
      messages(observation: Observation, history: readonly Turn[]): Message[] {
        const past = history.flatMap((turn, step): Message[] => [
          { role: 'user', content: userText(turn.observation, step, false) },
          { role: 'assistant', content: turn.reply.text, tokens: turn.reply.tokens },
        ]);
        const current: Message = {
          role: 'user',
          content: [
            { type: 'image', image: observation.screenshot! },
            { type: 'text', text: userText(observation, history.length, restate) },
          ],
        };
        return [{ role: 'system', content: grammar.system }, ...past, current];
      },
      parse: grammar.parse,
      format: grammar.format,
    };
  },
});
