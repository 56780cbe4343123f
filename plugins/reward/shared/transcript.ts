// An episode as chat messages in the form of OpenAI's and TRL's data, for a reward that other people's code or a model computes.
// It is what the env showed and the model replied, without the words that an agent puts around them. A picture is only a placeholder.
import { isDeepStrictEqual } from 'node:util';
import type { Episode, Json, Message, Observation, ToolCall, Turn } from 'recipe-rl';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';

export type ChatMessage = { readonly role: string; readonly content: Json; readonly name?: string; readonly tool_calls?: Json };

function callsOf(calls: readonly ToolCall[]): Json {
  return calls.map(({ name, arguments: values }) => ({ type: 'function', function: { name, arguments: values } }));
}

function plainMessage({ role, content, name, tool_calls }: Message): ChatMessage {
  const calls = tool_calls?.map((call) => ({ name: call.name, arguments: (tryParseJson(call.arguments) as Json) ?? call.arguments }));
  const plain = typeof content === 'string' ? content : content.map((part): Json => (part.type === 'text' ? part : { type: 'image' }));
  return { role, content: plain, ...(name !== undefined && { name }), ...(calls && { tool_calls: callsOf(calls) }) };
}

function stateOf({ text, elements }: Observation): string[] {
  return [text ?? '', elements ? JSON.stringify(elements) : ''].filter((part) => part !== '');
}

export function promptMessages({ turns: [first] }: Episode): ChatMessage[] {
  if (!first) return [];
  const { messages, instruction } = first.observation;
  return messages?.map(plainMessage) ?? [{ role: 'user', content: [instruction, ...stateOf(first.observation)].join('\n\n') }];
}

/** What the env added after `turn`. */
function responseTo({ action, observation: before }: Turn, next: Observation): ChatMessage[] {
  const calls = action?.type === 'tools' ? action.calls : [];
  if (next.results?.length) return next.results.map((content, index) => ({ role: 'tool', name: calls[index]?.name, content }));
  const messages = next.messages?.map(plainMessage) ?? [];
  if (messages.length > 0 && !isDeepStrictEqual(messages, before.messages?.map(plainMessage))) {
    return messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  }
  return stateOf(next).length > 0 ? [{ role: 'user', content: stateOf(next).join('\n\n') }] : [];
}

/** It ends with the answer, where the env recorded one that is not simply the last reply. */
export function completionMessages({ turns, verdict }: Episode): ChatMessage[] {
  const messages = turns.flatMap((turn, index): ChatMessage[] => {
    const [{ action, reply }, next] = [turn, turns[index + 1]];
    const said = action?.type === 'tools' ? { content: action.text ?? '', tool_calls: callsOf(action.calls) } : { content: reply.text };
    return [{ role: 'assistant', ...said }, ...(next ? responseTo(turn, next.observation) : [])];
  });
  const answer = verdict?.answer ?? turns.at(-1)?.reply.text ?? '';
  return answer.trim() === turns.at(-1)?.reply.text.trim() ? messages : [...messages, { role: 'assistant', content: answer }];
}

/** The fields of the task's row, without those that an env keeps there for itself. */
export function columnsOf({ task: { data } }: Episode): Record<string, Json> {
  return isJsonObject(data) ? Object.fromEntries(Object.entries(data as Record<string, Json>).filter(([name]) => name[0] !== '$')) : {};
}
