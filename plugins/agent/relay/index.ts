// An agent that adds nothing: the env sends each turn's whole chat, and gets the reply as tool calls or an answer. It is what a client
// of OpenAI's API talks to, in `env=program` and in `recipe serve`.
import { definePlugin, RecipeError, type Action, type Agent, type Observation } from 'recipe-rl';
import { HERMES, type ReplySyntax } from 'recipe-rl/experimental';
import { readReply } from 'recipe-rl/plugins/shared/endpoint/read-reply.js';
import schema from 'recipe-rl/schemas/agent/relay.schema.json' with { type: 'json' };

function format(action: Action, _: Observation, syntax: ReplySyntax = HERMES): string {
  if (action.type === 'tools') return syntax.writeCalls(action.calls, action.text);
  if (action.type === 'answer') return action.text;
  throw new RecipeError(`the agent relay can only answer and call tools, but a demonstration has ${action.type}`);
}

export default definePlugin({
  slot: 'agent',
  name: 'relay',
  schema,
  serve: async (flags, host) => (await import('./serve.js')).serve(flags, host),
  create: (): Agent => ({
    observes: ['messages', 'tools'],
    actions: ['answer', 'tools'],
    messages: ({ messages = [] }) => [...messages],
    parse: (reply, { tools = [] }, syntax) => readReply(reply, tools, syntax),
    format,
  }),
});
