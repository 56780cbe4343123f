// The holder of one key, and what is remembered of its calls. Clients send a reply back as text and parsed calls, which would not
// tokenize to the ids that were sampled. So a reply that comes back after the very chat that it answered enters the prompt as those ids.
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Action, Image, Message, SampledReply } from 'recipe-rl';
import { isJsonObject } from 'recipe-rl/experimental';
import { loaded, type ApiError, type Call, type Reply, type Responder } from './call.js';
import { Retries } from './retries.js';

/** Samples a reply. One that was cut or did not parse has no `action`. */
export type Model = (call: Call<Image>) => Promise<SampledReply & { readonly action?: Action }>;

/** The least recently used go first. */
const KEPT = { tokens: 2 ** 22, characters: 2 ** 26 };

/** A client may write a call's arguments anew, with other spaces and in another order. */
function sorted(_: string, value: unknown): unknown {
  return isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Of the chat that ends in `message`, given that of the chat before it. Most clients drop reasoning, so it has no part in this. */
function digestOf(before: string, { role, content, tool_calls = [] }: Message): string {
  const said = typeof content === 'string' ? content.trim() : content.map((part) => (part.type === 'text' ? part.text : [part.image.hash]));
  const calls = tool_calls.map((call): unknown => [call.name, JSON.parse(call.arguments)]);
  return createHash('sha256').update(JSON.stringify([before, role, said, calls], sorted)).digest('base64');
}

function reasoningOf({ reply: { text }, syntax }: SampledReply): string {
  const before = text.slice(0, text.length - (syntax?.answerOf(text) ?? text).length);
  return before.replace(/^\s*<think>/, '').trimEnd().replace(/<\/think>$/, '').trim();
}

export class Caller implements Responder {
  readonly retries = new Retries();
  /** Why the latest of its calls that failed did so. */
  lastError: ApiError | undefined;
  readonly stored = new LRUCache<string, string>({ maxSize: KEPT.characters, sizeCalculation: (text) => text.length });
  private readonly sampled = new LRUCache<string, readonly number[]>({ maxSize: KEPT.tokens, sizeCalculation: (ids) => ids.length + 16 });

  /** `newId` gives each reply's. Some chat templates show the ids of tool calls to the model. */
  constructor(
    readonly model: string,
    private readonly sample: Model,
    private readonly newId: () => string,
  ) {}

  async reply(call: Call, stop: readonly string[] = []): Promise<Reply> {
    const { messages: given, tools } = await loaded(call);
    let digest = '';
    const messages = given.map((message) => {
      const tokens = this.sampled.get((digest = digestOf(digest, message)));
      return tokens ? { ...message, tokens } : message;
    });
    const turn = await this.sample({ messages, tools });
    const { prompt, reply, syntax, action } = turn;

    const id = this.newId();
    const made = action?.type === 'tools' ? action.calls : [];
    const calls = made.map(({ name, arguments: values }, at) => ({ id: `call_${id}_${at}`, name, arguments: JSON.stringify(values) }));
    const whole = action ? ('text' in action && action.text) || '' : (syntax?.answerOf(reply.text) ?? reply.text);
    // The batch has one set of stop strings, so the call's own only hide what follows them.
    const end = Math.min(...stop.filter((each) => each !== '' && whole.includes(each)).map((each) => whole.indexOf(each)));
    const isWhole = end === Infinity;
    if (isWhole && reply.tokens.length > 0) {
      this.sampled.set(digestOf(digest, { role: 'assistant', content: whole, tool_calls: calls }), reply.tokens);
    }
    return {
      ...{ id, text: whole.slice(0, end), reasoning: reasoningOf(turn), calls: isWhole ? calls : [] },
      ...{ isCut: isWhole && reply.finish === 'length', promptTokens: prompt.tokens.length, replyTokens: reply.tokens.length },
    };
  }
}
