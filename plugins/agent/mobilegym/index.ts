// MobileGym's phone agent: it sees the latest screenshot and its own earlier replies, and gives points from 0 to 1000.
import { definePlugin, type Action, type Agent, type Env, type Message, type Observation, type Turn } from 'recipe-rl';
import type { MobilegymAgentOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/mobilegym.schema.json' with { type: 'json' };
import { compact, json } from './grammars.js';
import { checkoutWording, englishWording, LABELS, OFFERED, type Wording } from './prompt.js';

type Style = Pick<Agent, 'actions' | 'parse' | 'format'> & { readonly wording: Wording };

const BASIC: readonly Action['type'][] = ['tap', 'swipe', 'type', 'back', 'home'];

const COMPACT_WORDING: Wording = { system: 'You operate a phone.', ...LABELS };

/** The paper's prompt offers every action. Ours offers those that the env takes, and another counts as an unknown name. */
function jsonStyle(checkout: string | null, env: Env): Style {
  const actions = [...OFFERED, 'noop' as const].filter((type) => checkout || BASIC.includes(type) || env.actions.includes(type));
  const unknown = actions.includes('noop') ? ({ type: 'noop' } as const) : undefined;
  const parse = (reply: string): Action | undefined => {
    const action = json.parse(reply);
    return !action || [...actions, 'done', 'abort'].includes(action.type) ? action : unknown;
  };
  return { actions, parse, format: json.format, wording: checkout ? checkoutWording(checkout) : englishWording(actions) };
}

/** The first turn states the task; later ones count the steps. */
function userText({ task, step: [before, after] }: Wording, { instruction }: Observation, step: number, restate: boolean): string {
  return step === 0 ? task + instruction : `${before}${step + 1}${after}${restate ? instruction : ''}`;
}

export default definePlugin({
  slot: 'agent',
  name: 'mobilegym',
  schema,
  needs: ['env'],
  check({ style }: MobilegymAgentOptions, { key, noEffect }) {
    if (style === 'compact') noEffect([`${key}.prompt_from`], [`${key}.style`], 'the compact style has a prompt of its own');
  },
  create({ style, prompt_from: checkout, restate_task: restate }: MobilegymAgentOptions, context) {
    const { wording, ...grammar }: Style =
      style === 'json' ? jsonStyle(checkout, context.env) : { ...compact, actions: BASIC, wording: COMPACT_WORDING };
    return {
      observes: ['screenshot'] as const,
      maxScreenshots: 1,
      ...grammar,
      messages(observation: Observation, history: readonly Turn[]): Message[] {
        const past = history.flatMap((turn, step): Message[] => [
          { role: 'user', content: userText(wording, turn.observation, step, false) },
          { role: 'assistant', content: turn.reply.text, tokens: turn.reply.tokens },
        ]);
        const current: Message = {
          role: 'user',
          content: [
            { type: 'image', image: observation.screenshot! },
            { type: 'text', text: userText(wording, observation, history.length, restate) },
          ],
        };
        return [{ role: 'system', content: wording.system }, ...past, current];
      },
    };
  },
});
