// An agent for text and tools: it shows the env's messages as they are, and reads tool calls in the syntax of the model's template.
import { definePlugin, RecipeError, type Action, type Message, type Modality, type Observation, type Turn } from 'recipe-rl';
import { HERMES, type ReplySyntax } from 'recipe-rl/experimental';
import type { ChatAgentOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/chat.schema.json' with { type: 'json' };

const READABLE: readonly Modality[] = ['messages', 'text', 'tools'];

function opening({ messages, instruction, text }: Observation, system: string | null): readonly Message[] {
  const own = messages ?? [{ role: 'user', content: text ? `${instruction}\n\n${text}` : instruction }];
  return system === null ? own : [{ role: 'system', content: system }, ...own.slice(own[0]?.role === 'system' ? 1 : 0)];
}

function responseTo(action: Action | undefined, { text = '', results = [] }: Observation): Message[] {
  return action?.type === 'reply' ? [{ role: 'user', content: text }] : results.map((content) => ({ role: 'tool', content }));
}

function parse(reply: string, { tools = [] }: Observation, syntax: ReplySyntax = HERMES): Action | undefined {
  const parsed = tools.length === 0 ? { calls: [], text: reply } : syntax.readCalls(reply, tools);
  if (!parsed) return undefined;
  const [calls, text] = [parsed.calls, syntax.answerOf(parsed.text)];
  return calls.length === 0 ? { type: 'done', text } : { type: 'tools', calls, ...(text !== '' && { text }) };
}

function format(action: Action, _: Observation, syntax: ReplySyntax = HERMES): string {
  if (action.type === 'tools') return syntax.writeCalls(action.calls, action.text);
  if (action.type === 'done' || action.type === 'reply') return action.text ?? '';
  throw new RecipeError(`the agent chat can only reply and call tools, but a demonstration has ${action.type}`);
}

export default definePlugin({
  slot: 'agent',
  name: 'chat',
  schema,
  needs: ['env'],
  create({ system_prompt }: ChatAgentOptions, { env }) {
    const readable = env.observes.filter((modality) => READABLE.includes(modality));
    // Such an env answers each reply as a user would, with its next observation's text.
    const converses = env.actions?.includes('reply');
    return {
      // An env that shows only what this agent cannot read, such as a screen, is refused for lack of messages.
      observes: readable.length === 0 && env.observes.length > 0 ? (['messages'] as const) : readable,
      actions: [...(env.observes.includes('tools') ? (['tools'] as const) : []), ...(converses ? (['reply'] as const) : [])],
      messages(observation: Observation, history: readonly Turn[]): Message[] {
        const seen = [...history.map((turn) => turn.observation), observation];
        const turns = history.flatMap(({ reply, action }, index): Message[] => [
          { role: 'assistant', content: reply.text, tokens: reply.tokens },
          ...responseTo(action, seen[index + 1]!),
        ]);
        return [...opening(seen[0]!, system_prompt), ...turns];
      },
      parse(...given: Parameters<typeof parse>): Action | undefined {
        const action = parse(...given);
        return converses && action?.type === 'done' ? { type: 'reply', text: action.text! } : action;
      },
      format,
    };
  },
});
