// How a model acts in an OpenEnv environment: by calling its MCP tools, by calling one tool whose arguments are its action, or, with
// `env.action_field`, by plain replies.
import get from 'lodash/get.js';
import omit from 'lodash/omit.js';
import pick from 'lodash/pick.js';
import { InputError, type Json, type Tool, type ToolCall } from 'recipe-rl';
import { isJsonObject, spacedJson, tryParseJson, type JsonObject } from 'recipe-rl/experimental';
import { resultText } from 'recipe-rl/plugins/env/shared/tool-results.js';
import type { OpenEnvOptions } from 'recipe-rl/schemas';
import type { OpenEnvServer } from './server.js';

export interface Controls {
  readonly tools: readonly Tool[];
  /** What is sent as a `step`. Without tools, `call` has the reply's text as its arguments. */
  actionOf(call: ToolCall): Json;
  /** What the model reads of a step's observation. */
  textOf(observation: JsonObject): string;
}

/** `metadata` is for the env's own logs, and may hold the answer. */
export function observationText(observation: JsonObject, fields: readonly string[] | null): string {
  const shown = fields === null ? omit(observation, 'metadata') : pick(observation, fields);
  const missing = fields?.find((field) => get(observation, field) === undefined);
  if (missing !== undefined) {
    const present = Object.keys(observation).join(', ');
    throw new InputError(`env.observation_fields names ${missing}, which an observation lacks\n  it has ${present}`);
  }
  const only: unknown = fields?.length === 1 ? get(observation, fields[0]!) : undefined;
  return typeof only === 'string' ? only : Object.keys(shown).length > 0 ? spacedJson(shown as Json) : '';
}

async function toolControls(server: OpenEnvServer): Promise<Controls> {
  const [socket, answer] = await server.session('step', { type: 'list_tools' });
  await server.release(socket);
  const listed: unknown = get(answer, 'observation.tools');
  if (!Array.isArray(listed) || listed.length === 0) {
    throw new InputError(`the OpenEnv server (env.url) lists no tools: ${JSON.stringify(answer).slice(0, 300)}`);
  }
  return {
    tools: listed.map(({ name, description, input_schema }) => ({ name, description: description ?? '', parameters: input_schema })),
    actionOf: ({ name, arguments: values }) => ({ type: 'call_tool', tool_name: name, arguments: values }),
    textOf({ error, result }) {
      // That is no fault of the model's.
      if (['transport_error', 'timeout'].includes(get(error, 'error_type')!)) throw new Error(`a tool failed: ${JSON.stringify(error)}`);
      return error ? `Error: ${String(get(error, 'message'))}` : resultText(result);
    },
  };
}

export async function controlsOf(server: OpenEnvServer, schema: JsonObject, options: OpenEnvOptions): Promise<Controls> {
  const { action_field: field, observation_fields } = options;
  const properties = omit(isJsonObject(schema.properties) ? schema.properties : {}, 'metadata');
  const textOf = (observation: JsonObject): string => observationText(observation, observation_fields);
  if (field !== null) {
    if (!Object.hasOwn(properties, field)) {
      throw new InputError(`env.action_field is ${field}, which an action lacks\n  it has ${Object.keys(properties).join(', ')}`);
    }
    const property = properties[field] as { type?: string; anyOf?: { type?: string }[] };
    const isText = [property, ...(property.anyOf ?? [])].some(({ type }) => type === 'string');
    const valueOf = (text: string): Json => (isText ? text : ((tryParseJson(text) as Json | undefined) ?? text.trim()));
    return { tools: [], actionOf: (call) => ({ [field]: valueOf(call.arguments as string) }), textOf };
  }
  if (get(properties, 'type.const') === 'call_tool') return toolControls(server);
  const parameters = { type: 'object', properties, ...pick(schema, 'required', '$defs') };
  const tools = [{ name: 'step', description: String(schema.description ?? 'Takes one action.'), parameters }];
  return { tools, actionOf: (call) => omit(call.arguments as JsonObject, 'metadata') as Json, textOf };
}
