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

function parse(reply: string, { tools = [] }: Observation, syntax: ReplySyntax = HERMES): Action | undefined {
  const parsed = tools.length === 0 ? { calls: [], text: reply } : syntax.readCalls(reply, tools);
  if (!parsed) return undefined;
  const [calls, text] = [parsed.calls, syntax.answerOf(parsed.text)];
  return calls.length === 0 ? { type: 'done', text } : { type: 'tools', calls, ...(text !== '' && { text }) };
}

function format(action: Action, _: Observation, syntax: ReplySyntax = HERMES): string {
  if (action.type === 'tools') return syntax.writeCalls(action.calls, action.text);
  if (action.type === 'done') return action.text ?? '';
  throw new RecipeError(`the agent chat can only reply and call tools, but a demonstration has ${action.type}`);
}

export default definePlugin({
  slot: 'agent',
  name: 'chat',
  schema,
  needs: ['env'],
  create({ system_prompt }: ChatAgentOptions, { env }) {
    const readable = env.observes.filter((modality) => READABLE.includes(modality));
    return {
      // An env that shows only what this agent cannot read, such as a screen, is refused for lack of messages.
      observes: readable.length === 0 && env.observes.length > 0 ? (['messages'] as const) : readable,
      actions: env.observes.includes('tools') ? (['tools'] as const) : [],
      messages(observation: Observation, history: readonly Turn[]): Message[] {
        const seen = [...history.map((turn) => turn.observation), observation];
        const turns = history.flatMap(({ reply }, index): Message[] => [
          { role: 'assistant', content: reply.text, tokens: reply.tokens },
          ...(seen[index + 1]!.results ?? []).map((content): Message => ({ role: 'tool', content })),
        ]);
        return [...opening(seen[0]!, system_prompt), ...turns];
      },
      parse,
      format,
    };
  },
});
