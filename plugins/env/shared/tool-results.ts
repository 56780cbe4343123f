// An MCP tool's result as the text that a model reads.
import get from 'lodash/get.js';
import type { Tool } from 'recipe-rl';
import { isJsonObject } from 'recipe-rl/experimental';

function partText(part: unknown): string {
  const text: unknown = get(part, 'text') ?? get(part, 'resource.text') ?? get(part, 'uri');
  return typeof text === 'string' ? text : `[${String(get(part, 'type'))}]`;
}

/** A part that is no text, such as a picture, is only named. */
export function resultText(result: unknown): string {
  if (typeof result === 'string') return result;
  if (!isJsonObject(result) || !Array.isArray(result.content)) return JSON.stringify(result ?? null);
  const structured = result.structuredContent ?? result.structured_content;
  const text = result.content.length === 0 && structured ? JSON.stringify(structured) : result.content.map(partText).join('\n');
  return (result.isError ?? result.is_error) && !/^error\b/i.test(text) ? `Error: ${text}` : text;
}

/** What the model is told of a call that is not sent, if this is one. */
export function refusalOf({ name, arguments: values }: { name: string; arguments: unknown }, tools: readonly Tool[]): string | undefined {
  if (!tools.some((tool) => tool.name === name)) return `Error: there is no tool named ${name}`;
  return isJsonObject(values) ? undefined : 'Error: the arguments must be a JSON object';
}
