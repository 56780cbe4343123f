// `recipe serve`: the endpoint that `env=program` trains through, in front of a trained policy. Calls that wait together are sampled
// together.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { InputError, messageOf, Random } from 'recipe-rl';
import { noteSecretValue, type Completion, type GenerationRequest, type ServeFlags, type ServeHost } from 'recipe-rl/experimental';
import { ApiError, refuse, tooLong } from 'recipe-rl/plugins/shared/endpoint/call.js';
import { Caller, type Model } from 'recipe-rl/plugins/shared/endpoint/caller.js';
import { readReply } from 'recipe-rl/plugins/shared/endpoint/read-reply.js';
import { Endpoint, isLoopback } from 'recipe-rl/plugins/shared/endpoint/server.js';

const KEY_VARIABLE = 'RECIPE_API_KEY';
const SHORTEST_KEY = 16;
const MOST_WAITING = 1024;

type Loaded = Awaited<ReturnType<ServeHost['load']>>;

interface Waiting {
  readonly request: GenerationRequest;
  resolve(reply: Completion): void;
  reject(error: unknown): void;
}

function modelOf({ policy, maxTokens }: Loaded, { settings, seed }: ServeHost): Model {
  const waiting: Waiting[] = [];
  let [count, isBusy] = [0, false];
  const drain = async (): Promise<void> => {
    for (isBusy = true; waiting.length > 0; ) {
      await setImmediate();
      const batch = waiting.splice(0);
      await policy.generate(batch.map(({ request }) => request), settings).then(
        (replies) => batch.forEach(({ resolve }, at) => resolve(replies[at]!)),
        (error: unknown) => batch.forEach(({ reject }) => reject(error)),
      );
    }
    isBusy = false;
  };

  return async ({ messages, tools }) => {
    if (waiting.length >= MOST_WAITING) throw new ApiError(429, 'rate_limit_exceeded', `${MOST_WAITING} calls are waiting already`);
    const prompt = await policy.chat.prompt(messages, tools);
    if (prompt.tokens.length >= maxTokens) throw tooLong(prompt.tokens.length);
    const syntax = policy.chat.replyTo?.(prompt);
    if (syntax?.hasUnknownCalls) refuse("the model's chat template writes tool calls in a form that cannot be read");
    const reply = await new Promise<Completion>((resolve, reject) => {
      waiting.push({ request: { prompt, random: new Random(seed, 'serve', count++), continues: true }, resolve, reject });
      if (!isBusy) void drain();
    });
    return { prompt, reply, syntax, action: reply.finish === 'length' ? undefined : readReply(reply.text, tools, syntax) };
  };
}

function keyFor(address: string): string | undefined {
  const key = process.env[KEY_VARIABLE]?.trim() || undefined;
  if (!isLoopback(address) && (key?.length ?? 0) < SHORTEST_KEY) {
    const remedy = `set ${KEY_VARIABLE} to a secret of at least ${SHORTEST_KEY} characters, which clients send as their API key`;
    throw new InputError(`--host ${address} is not a loopback address, so it needs a key\n  ${remedy}`);
  }
  if (key && key.length >= SHORTEST_KEY) noteSecretValue(key);
  return key;
}

export async function serve({ host: address, port }: ServeFlags, host: ServeHost): Promise<void> {
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65535) throw new InputError(`--port must be a number from 0 to 65535, not ${port}`);
  const key = keyFor(address);
  const endpoint = new Endpoint(`it is the server's ${KEY_VARIABLE}`, (message) => {
    if (!host.signal.aborted) host.note(`warning: a call failed: ${message}`);
  });
  // A port that is taken is found before the weights load. Calls that come meanwhile wait for them.
  const url = await endpoint.listen(Number(port), address).catch((error: unknown) => {
    throw new InputError(`cannot listen on ${address}, port ${port}: ${messageOf(error)}\n  choose another --port or --host`);
  });
  try {
    const model = host.load().then((loaded) => modelOf(loaded, host));
    const caller = new Caller(host.name, async (call) => (await model)(call), () => randomBytes(12).toString('hex'));
    if (key) endpoint.admit(key, caller);
    else endpoint.anyone = caller;
    await model;
    const { temperature, topP, maxNewTokens } = host.settings;
    host.note(`temperature ${temperature}, top_p ${topP}, up to ${maxNewTokens} tokens a reply, whatever a call asks for`);
    host.note(`serving ${host.name} at ${url}, ${key ? `for the key in ${KEY_VARIABLE}` : 'for any key'}`);
    if (!host.signal.aborted) await once(host.signal, 'abort');
  } finally {
    await endpoint.close();
  }
}
