// An agent for text and tools: it shows the env's messages as they are, and reads tool calls in the syntax of the model's template.
import { definePlugin, RecipeError, type Action, type Message, type Modality, type Observation, type Tool, type Turn } from 'recipe-rl';
import { HERMES, spacedJson, type ReplySyntax } from 'recipe-rl/experimental';
import type { ChatAgentOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/chat.schema.json' with { type: 'json' };

const READABLE: readonly Modality[] = ['messages', 'text', 'tools'];

function opening({ messages, instruction, text }: Observation, system: string | null): readonly Message[] {
  const own = messages ?? [{ role: 'user', content: text ? `${instruction}\n\n${text}` : instruction }];
  return system === null ? own : [{ role: 'system', content: system }, ...own.slice(own[0]?.role === 'system' ? 1 : 0)];
}

/** Ends the system message with the tools, and with how to call them. */
function withTools(messages: readonly Message[], tools: readonly Tool[] = []): readonly Message[] {
  if (tools.length === 0) return messages;
  const listed = tools.map(({ name, description, parameters }) => spacedJson({ name, description, parameters }));
  const text = ['Your tools:', ...listed, 'To call one, write:', HERMES.writeCalls([{ name: '...', arguments: {} }])].join('\n');
  if (messages[0]?.role !== 'system') return [{ role: 'system', content: text }, ...messages];
  const own = messages[0].content;
  const content = typeof own === 'string' ? `${own}\n\n${text}` : [...own, { type: 'text' as const, text: `\n\n${text}` }];
  return messages.with(0, { ...messages[0], content });
}

function responseTo(action: Action | undefined, { text = '', results = [] }: Observation, describesTools: boolean): Message[] {
  if (action?.type === 'reply') return [{ role: 'user', content: text }];
  if (describesTools && results.length > 0) return [{ role: 'user', content: results.join('\n') }];
  return results.map((content) => ({ role: 'tool', content }));
}

function parse(reply: string, { tools = [] }: Observation, syntax: ReplySyntax): Action | undefined {
  const parsed = tools.length === 0 ? { calls: [], text: reply } : syntax.readCalls(reply, tools);
  if (!parsed) return undefined;
  const [calls, text] = [parsed.calls, syntax.answerOf(parsed.text)];
  return calls.length === 0 ? { type: 'done', text } : { type: 'tools', calls, ...(text !== '' && { text }) };
}

function format(action: Action, syntax: ReplySyntax): string {
  if (action.type === 'tools') return syntax.writeCalls(action.calls, action.text);
  if (action.type === 'done' || action.type === 'reply') return action.text ?? '';
  throw new RecipeError(`the agent chat can only reply and call tools, but a demonstration has ${action.type}`);
}

export default definePlugin({
  slot: 'agent',
  name: 'chat',
  schema,
  needs: ['env'],
  create({ system_prompt, describe_tools: describesTools }: ChatAgentOptions, { env }) {
    const readable = env.observes.filter((modality) => READABLE.includes(modality));
    // Such an env answers each reply as a user would, with its next observation's text.
    const converses = env.actions?.includes('reply');
    const inUse = (own: ReplySyntax = HERMES): ReplySyntax => (describesTools ? { ...HERMES, answerOf: own.answerOf.bind(own) } : own);
    return {
      describesTools,
      // An env that shows only what this agent cannot read, such as a screen, is refused for lack of messages.
      observes: readable.length === 0 && env.observes.length > 0 ? (['messages'] as const) : readable,
      actions: [...(env.observes.includes('tools') ? (['tools'] as const) : []), ...(converses ? (['reply'] as const) : [])],
      messages(observation: Observation, history: readonly Turn[]): Message[] {
        const seen = [...history.map((turn) => turn.observation), observation];
        const turns = history.flatMap(({ reply, action }, index): Message[] => [
          { role: 'assistant', content: reply.text, tokens: reply.tokens },
          ...responseTo(action, seen[index + 1]!, describesTools),
        ]);
        const first = opening(seen[0]!, system_prompt);
        return [...(describesTools ? withTools(first, observation.tools) : first), ...turns];
      },
      parse(reply: string, observation: Observation, syntax?: ReplySyntax): Action | undefined {
        const action = parse(reply, observation, inUse(syntax));
        return converses && action?.type === 'done' ? { type: 'reply', text: action.text! } : action;
      },
      format: (action: Action, _: Observation, syntax?: ReplySyntax) => format(action, inUse(syntax)),
    };
  },
});
