// An agent for any web app. It reads the page as a list of elements, or as a screenshot with numbered marks, and replies with one action.
import uniq from 'lodash/uniq.js';
import { definePlugin, type Agent, type Message, type Turn } from 'recipe-rl';
import { elementLine, repliesSoFar } from 'recipe-rl/plugins/agent/shared/page-prompt.js';
import type { BrowserAgentOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/browser.schema.json' with { type: 'json' };
import { EXAMPLES } from './examples.js';
import { readReply, RULES, writeReply, type Verb } from './grammar.js';

/** What the model thought before an action is not shown again. */
function actionOnly(turn: Turn): Turn {
  return turn.action ? { ...turn, reply: { ...turn.reply, text: writeReply(turn.action) } } : turn;
}

export default definePlugin({
  slot: 'agent',
  name: 'browser',
  schema,
  needs: ['env'],
  create(options: BrowserAgentOptions, { env }): Agent {
    const isTaken = (verb: Verb): boolean => verb === 'done' || env.actions.includes(RULES[verb].type);
    const verbs = options.actions ?? (Object.keys(RULES) as Verb[]).filter(isTaken);
    const reads = options.reads ?? (env.observes.includes('screenshot') ? 'screenshot' : 'elements');
    const [looks, lists] = [reads !== 'elements', reads !== 'screenshot'];
    const numbered = `N is the number ${lists ? 'after' : 'drawn beside'} an element`;
    const usage = [`You use a web page. Reply with one action. ${numbered}.`, ...verbs.map((verb) => RULES[verb].usage)].join('\n');
    const suits = ({ verb, prompt }: (typeof EXAMPLES)[number]): boolean =>
      lists && verbs.includes(verb) && (verbs.includes('type') || !prompt.includes('So far: type'));
    const opening: Message[] = [
      { role: 'system', content: options.system_prompt ?? usage },
      ...(options.examples ?? EXAMPLES.filter(suits)).flatMap(({ prompt, reply }): Message[] => [
        { role: 'user', content: prompt.trim() },
        { role: 'assistant', content: reply.trim() },
      ]),
    ];
    return {
      observes: [...(lists ? (['elements'] as const) : []), ...(looks ? (['screenshot'] as const) : [])],
      actions: uniq(verbs.filter((verb) => verb !== 'done').map((verb) => RULES[verb].type)),
      maxScreenshots: Number(looks),

      messages({ instruction, elements = [], text: notices, screenshot }, history) {
        const text = [...(lists ? elements.map(elementLine) : []), notices, instruction, ...repliesSoFar(history.map(actionOnly))];
        const words = text.filter(Boolean).join('\n');
        if (!looks) return [...opening, { role: 'user', content: words }];
        return [...opening, { role: 'user', content: [{ type: 'image', image: screenshot! }, { type: 'text', text: words }] }];
      },

      parse: (reply) => readReply(reply, verbs),
      format: writeReply,
    };
  },
});
