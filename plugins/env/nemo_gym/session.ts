import get from 'lodash/get.js';
import type { Action, EnvSession, Json, ToolCall, Verdict } from 'recipe-rl';
import { ServiceError, type Service, type ServiceReply } from 'recipe-rl/env';
import { spacedJson } from 'recipe-rl/experimental';
import { observationOf, type GymRow } from './rows.js';

/** An episode as OpenAI's Responses API would list it, which is what a Gym server grades. */
export class Transcript {
  private readonly output: Json[] = [];

  addMessage(text: string): void {
    const content = [{ type: 'output_text', text, annotations: [] }];
    this.output.push({ type: 'message', id: `msg_${this.output.length}`, role: 'assistant', status: 'completed', content });
  }

  /** Gives the calls' ids. */
  addCalls(calls: readonly ToolCall[], text: string | undefined): string[] {
    if (text) this.addMessage(text);
    return calls.map(({ name, arguments: values }) => {
      const id = `call_${this.output.length}`;
      this.output.push({ type: 'function_call', id, call_id: id, name, arguments: spacedJson(values), status: 'completed' });
      return id;
    });
  }

  addResult(id: string, output: string): void {
    this.output.push({ type: 'function_call_output', call_id: id, output });
  }

  /** `cut`: the last reply reached the token limit. */
  response(row: GymRow, cut: boolean): Json {
    const asked = (field: string, fallback: Json): Json => (get(row.responses_create_params, field) as Json | undefined) ?? fallback;
    return {
      id: 'resp_0',
      object: 'response',
      created_at: 0,
      model: 'policy',
      status: cut ? 'incomplete' : 'completed',
      incomplete_details: cut ? { reason: 'max_output_tokens' } : null,
      output: this.output,
      parallel_tool_calls: asked('parallel_tool_calls', true),
      tool_choice: asked('tool_choice', 'auto'),
      tools: asked('tools', []),
      metadata: asked('metadata', null),
    };
  }
}

function verdictOf(reply: unknown): Verdict {
  const field = (path: string): unknown => get(reply, path);
  // A server whose judge has failed answers with a reward of 0 and a failure class.
  if (field('mask_sample') || field('instance_config.mask_sample') || field('_ng_failure_class')) {
    const reason = field('failure_reason') ?? field('_ng_failure_judge_error') ?? field('_ng_failure_class') ?? 'mask_sample';
    throw new Error(`the Gym server flagged the episode as not to be trained on: ${JSON.stringify(reason)}`);
  }
  const score = field('reward');
  if (typeof score !== 'number' || !Number.isFinite(score)) throw new Error('the Gym server answered /verify without a numeric reward');
  const goal = score >= 1;
  return { goal, progress: Number(goal), sideEffects: [], score };
}

/** One rollout, as Gym's `simple_agent` plays it. */
export async function openSession(server: Service, row: GymRow): Promise<EnvSession> {
  const first = observationOf(row);
  const transcript = new Transcript();
  // The server finds a rollout's state by its cookie.
  const cookies = new Map<string, string>();
  let stepped: Action | undefined;

  async function post(name: string, json: Json): Promise<ServiceReply> {
    const headers = cookies.size > 0 ? { cookie: [...cookies.values()].join('; ') } : undefined;
    const reply = await server.request(`/${name}`, { json, headers });
    for (const line of reply.headers.getSetCookie()) cookies.set(line.split('=')[0]!.trim(), line.split(';')[0]!.trim());
    return reply;
  }

  /** The model sees the reply's text whatever its status. Only a tool on offer is called, so a model cannot reach /verify. */
  async function call({ name, arguments: values }: ToolCall): Promise<string> {
    if (!first.tools!.some((tool) => tool.name === name)) return spacedJson({ error: `there is no tool named ${name}` });
    try {
      return (await post(name, values)).bytes.toString();
    } catch (error) {
      if (error instanceof ServiceError && error.body !== undefined) return error.body;
      throw error;
    }
  }

  await post('seed_session', row);
  return {
    first,
    async step(action) {
      const results: string[] = [];
      if (action.type === 'tools') {
        stepped = action;
        for (const [index, id] of transcript.addCalls(action.calls, action.text).entries()) {
          results.push(await call(action.calls[index]!));
          transcript.addResult(id, results[index]!);
        }
      }
      return { observation: { ...first, results }, over: false };
    },
    async verdict({ ending, last, reply }) {
      if (last?.type !== 'tools') transcript.addMessage((last?.type === 'done' ? last.text : undefined) ?? reply ?? '');
      else if (last !== stepped) transcript.addCalls(last.calls, last.text);
      return verdictOf((await post('verify', { ...row, response: transcript.response(row, ending === 'truncated') })).json());
    },
  };
}
