import type { Action, Tool } from 'recipe-rl';
import { HERMES, type ReplySyntax } from 'recipe-rl/experimental';

/** A reply as a client of the endpoint gets it: tool calls, or else an answer. Undefined when a call is malformed. */
export function readReply(reply: string, tools: readonly Tool[], syntax: ReplySyntax = HERMES): Action | undefined {
  const parsed = tools.length === 0 ? { calls: [], text: reply } : syntax.readCalls(reply, tools);
  if (!parsed) return undefined;
  const [calls, text] = [parsed.calls, syntax.answerOf(parsed.text)];
  return calls.length === 0 ? { type: 'answer', text } : { type: 'tools', calls, ...(text !== '' && { text }) };
}
