// The Hermes form of a tool call, which Qwen's templates ask for: <tool_call>{"name": …, "arguments": …}</tool_call>. It also serves
// where no template writes calls: for a model whose template ignores them, and for those that a server has parsed.
import { dumps, toPython } from './python-json.js';

/** As Python's `json.dumps` and a template's `tojson` write it, which is what models have seen. */
export function spacedJson(value: unknown): string {
  return dumps(toPython(value));
}

export function formatToolCalls(calls: readonly { readonly name: string; readonly arguments: unknown }[], text = ''): string {
  const blocks = calls.map((call) => `<tool_call>\n${spacedJson({ name: call.name, arguments: call.arguments })}\n</tool_call>`);
  return (text === '' ? blocks : [text, ...blocks]).join('\n');
}
