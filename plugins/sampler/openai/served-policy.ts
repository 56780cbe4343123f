// A model behind a chat API, as a `Policy` that can generate and nothing else.
import omit from 'lodash/omit.js';
import { InputError, type Json, type Message, type Tool, type ToolCall } from 'recipe-rl';
import { ServiceError } from 'recipe-rl/env';
import {
  definitionOf, formatToolCalls, fromPython, tryParseJson, type Completion, type GenerationRequest, type GenerationSettings, type Prompt,
  type Sampler,
} from 'recipe-rl/experimental';
import { dataUrl } from './images.js';
import { neutralFields, samplingFields, SEE_DOCTOR, untilStop, type Server } from './server.js';

interface ChatPrompt extends Prompt {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
}

interface ServedCall {
  readonly name?: string;
  readonly arguments?: string;
}

interface ChatReply {
  readonly content?: string | null;
  readonly tool_calls?: readonly { readonly id: string; readonly function?: ServedCall }[] | null;
}

interface ChatAnswer {
  readonly choices?: readonly { readonly message?: ChatReply; readonly finish_reason?: string }[];
}

/** The servers that have every neutral setting, by the `owned_by` of their models. */
const TAKE_ALL = new Set<string | undefined>(['vllm', 'sglang', 'llamacpp']);

function readable({ role, content }: Message): string {
  const parts = typeof content === 'string' ? [content] : content.map((part) => (part.type === 'text' ? part.text : '[image]'));
  return `[${role}]\n${parts.join('')}\n`;
}

async function contentOf({ content }: Message): Promise<unknown> {
  if (typeof content === 'string') return content;
  return Promise.all(
    content.map(async (part) => (part.type === 'text' ? part : { type: 'image_url', image_url: { url: await dataUrl(part.image) } })),
  );
}

/** Arguments that are not JSON stay the text that the model wrote, for the agent or the tool to refuse. */
function callOf({ name = '', arguments: text = '' }: ServedCall = {}): ToolCall {
  const parsed = tryParseJson(text || '{}') as Json | undefined;
  return { name, arguments: parsed === undefined ? text : parsed };
}

/** The server applies the template and tokenizes, so prompts and replies here have no token ids. */
export function servedPolicy(server: Server, name: string, templateVariables: object): NonNullable<Sampler['served']> {
  /** A reply's empty `tokens` comes back with it in the history, and so finds the calls that the server had parsed out of it. */
  const withCalls = new WeakMap<readonly number[], ChatReply>();

  const messagesOf = (messages: readonly Message[]): Promise<object[]> => {
    let unanswered: string[] = [];
    const messageOf = async (message: Message, index: number): Promise<object> => {
      const own = message.tokens && withCalls.get(message.tokens);
      if (own) unanswered = own.tool_calls!.map(({ id }) => id);
      if (own) return { role: 'assistant', content: own.content ?? '', tool_calls: own.tool_calls };
      const { role, name, reasoning_content } = message;
      const tool_calls = message.tool_calls?.map(({ id, ...call }, at) => {
        return { id: id ?? `call_${index}_${at}`, type: 'function', function: call };
      });
      if (tool_calls) unanswered = tool_calls.map(({ id }) => id);
      const answered = role === 'tool' ? unanswered.shift() : undefined;
      const tool_call_id = message.tool_call_id ?? answered;
      return { role, name, reasoning_content, tool_calls, tool_call_id, content: await contentOf(message) };
    };
    return Promise.all(messages.map(messageOf));
  };

  /** Not every such API lists its models. */
  const ownerOf = async (): Promise<string | undefined> => {
    try {
      return (await server.models())[0]?.owned_by;
    } catch (error) {
      if (error instanceof ServiceError && error.status === undefined) throw error;
      return undefined;
    }
  };

  /** The neutral settings that the API has no field for. */
  let refused: readonly string[] = [];

  /** An API that refuses a neutral setting is asked again without it: without those that its error names, or else without any. */
  const post = async (body: object, neutral: object, without = refused): Promise<unknown> => {
    const fields = omit(neutral, without);
    try {
      const answer = await server.service.post('/v1/chat/completions', { ...body, ...fields });
      if (without.length > refused.length) refused = without;
      return answer;
    } catch (error) {
      if (!(error instanceof ServiceError) || ![400, 422].includes(error.status!)) throw error;
      if (error.body!.includes('--tool-call-parser')) throw new InputError(`${error.message}\n  ${SEE_DOCTOR}`);
      const sent = Object.keys(fields);
      if (sent.length === 0 || TAKE_ALL.has(await ownerOf())) throw error;
      const named = sent.filter((name) => error.body!.includes(name));
      return post(body, neutral, [...without, ...(named.length > 0 ? named : sent)]);
    }
  };

  const complete = async (request: GenerationRequest, settings: GenerationSettings): Promise<Completion> => {
    const { messages, tools } = request.prompt as ChatPrompt;
    const body = {
      model: name,
      messages: await messagesOf(messages),
      ...(tools.length > 0 && { tools: tools.map((tool) => fromPython(definitionOf(tool))) }),
      ...(messages.at(-1)?.prefix && { continue_final_message: true, add_generation_prompt: false }),
      ...(Object.keys(templateVariables).length > 0 && { chat_template_kwargs: templateVariables }),
      ...samplingFields(request, settings),
    };
    const answer = (await post(body, neutralFields(await ownerOf(), settings))) as ChatAnswer | null;
    const { message, finish_reason: reason } = answer?.choices?.[0] ?? {};
    const [content, calls] = [message?.content ?? '', message?.tool_calls ?? []];
    if (!message || typeof content !== 'string' || !Array.isArray(calls)) throw server.malformed('a chat completion');

    const tokens: number[] = [];
    if (calls.length > 0) withCalls.set(tokens, message);
    const text = calls.length > 0 ? formatToolCalls(calls.map((call) => callOf(call.function)), content || undefined) : content;
    // The API would leave a stop string out, and not say that there was one. So the text is cut here.
    const stopped = untilStop(text, settings.stopStrings);
    return { tokens, logprobs: [], text: stopped ?? text, finish: stopped !== undefined ? 'stop' : reason === 'length' ? 'length' : 'end' };
  };

  const refuse = (): never => {
    throw new InputError(`the served model ${name} can only be evaluated\n  to train, set sampler.model=null`);
  };
  return {
    name,
    contextLength: Infinity,
    parameters: { total: 0, trainable: 0 },
    tokens: { requested: 0, computed: 0 },
    chat: {
      endTokens: new Set(),
      async prompt(messages, tools = []): Promise<ChatPrompt> {
        return { tokens: [], images: [], text: messages.map(readable).join(''), messages, tools };
      },
      decode: () => '',
      reply: refuse,
    },
    generate: (requests, settings) => server.each(requests, (request) => complete(request, settings)),
    logprobs: refuse,
    logKeptMass: refuse,
    accumulate: refuse,
    update: refuse,
    save: refuse,
    sync: { exportGradient: refuse, addGradient: refuse, exportWeights: refuse, loadWeights: refuse },
  };
}
