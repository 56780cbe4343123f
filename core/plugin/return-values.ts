// Checks what a plugin returns before anything is made of it. What passes is copied, since a plugin may go on to change its own
// objects and buffers, and each picture gets a hash that was computed here: prompts and encoded images are shared by that hash.
import pickBy from 'lodash/pickBy.js';
import { InputError, messageOf, RecipeError } from '../base/errors.js';
import { shapeFault, shapes, shown } from '../base/shapes.js';
import type { GivenImage, Image, Message, MessagePart, Reply } from '../model/chat/messages.js';
import { isHashed, ownImage, wasOverwritten } from '../model/images/image.js';
import type { Action, Observation, Score, TaskSplits, Verdict } from './domain.js';
import type { Env, EnvSession } from './slots.js';

// The domain's types as JSON Schemas. Fields that they do not name are let through.
const { string, number, count, flag, list, map, record } = shapes;
const tasks = list(record({ id: string, template: string, maxSteps: count }, { place: string, tags: map(string) }));
const part = {
  ...record({ type: { enum: ['text', 'image'] } }),
  if: record({ type: { const: 'text' } }),
  then: record({ text: string }),
  else: record({ image: true }),
};
const ofReply = { reasoning_content: string, tool_calls: list(record({ name: string, arguments: string }, { id: string })) };
const messages = list(record({ role: string, content: { type: ['string', 'array'], items: part } }, ofReply));

const point = { ...list(number), minItems: 2, maxItems: 2 };
const fieldsOfActions = {
  ...{ point, from: point, to: point, direction: { enum: ['up', 'down', 'left', 'right'] }, element: number, keys: list(string) },
  ...{ text: string, clear: flag, app: string, seconds: number, calls: list(record({ name: string })) },
};

/** The fields that an action of each type must have. */
const ACTION_FIELDS: Readonly<Record<Action['type'], readonly (keyof typeof fieldsOfActions)[]>> = {
  ...{ done: [], abort: [], back: [], home: [], enter: [], recent: [], noop: [] },
  ...{ tap: ['point'], double_tap: ['point'], long_press: ['point'], right_click: ['point'], hover: ['point'] },
  ...{ swipe: ['from', 'to'], drag: ['from', 'to'], scroll: ['direction'], hotkey: ['keys'], key_down: ['keys'], key_up: ['keys'] },
  ...{ type: ['text'], answer: ['text'], reply: ['text'], open_app: ['app'], wait: ['seconds'], click: ['element'], tools: ['calls'] },
  ...{ double_click: ['element'], mouse_over: ['element'], select: ['element', 'text'] },
};

const SHAPES = {
  env: record({ maxParallel: count }, { timeLimits: record({}, { reset: number, step: number }) }),
  splits: record({ train: tasks, test: tasks }, { validation: tasks }),
  observation: record(
    { instruction: string },
    {
      text: string,
      elements: list(record({ id: number, kind: string, text: string }, { checked: flag, value: string, options: list(string) })),
      messages,
      tools: list(record({ name: string })),
      results: list(string),
    },
  ),
  messages,
  reply: record({ role: { enum: ['assistant'] }, content: string }, ofReply),
  action: record({}, fieldsOfActions),
  pixels: record({ width: count, height: count }),
  step: record({ observation: true }, { over: flag, reward: number }),
  verdict: record(
    { goal: flag },
    { progress: number, sideEffects: { type: 'array' }, score: number, answer: string, facts: { type: 'object' } },
  ),
  score: record({ value: number, success: flag }, { terms: map(number), turns: list(number) }),
};

interface Origin {
  /** Such as `env pocket`. */
  readonly plugin: string;
  readonly task?: string;
  /** It is handed pictures, and may hand them on. */
  readonly isLayer?: boolean;
}

interface Call extends Origin {
  readonly method: string;
}

const OBSERVATION_FIELDS = ['instruction', 'text', 'elements', 'screenshot', 'messages', 'tools', 'results'];
const VERDICT_FIELDS = ['goal', 'progress', 'sideEffects', 'score', 'answer', 'facts'];

function finding({ plugin, method, task }: Call, fault: string): string {
  return `${plugin}: in what ${method}() returned${task === undefined ? '' : ` for task ${task}`}, ${fault}`;
}

function refuse(call: Call, fault: string, remedy = 'docs/reference/plugins.md says what a plugin returns'): never {
  throw new InputError(`${finding(call, fault)}\n  ${remedy}`);
}

function check(call: Call, shape: object, value: unknown, root?: string): void {
  const fault = shapeFault(shape, value, root);
  if (fault) refuse(call, fault);
}

/** Its own fields and the `known` ones, which a class may give by getters. Null counts as absent. */
function fieldsOf<T>(value: T, known: readonly string[]): T {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  const entries = [...Object.keys(value), ...known].map((name) => [name, value[name as keyof T]] as const);
  return Object.fromEntries(entries.filter(([, field]) => field != null)) as T;
}

async function checkedPicture(given: GivenImage, call: Call, path: string): Promise<Image> {
  if (isHashed(given)) {
    if (!call.isLayer || !wasOverwritten(given)) return given;
    refuse(call, `${path} has been drawn on in place, and others share it`, 'draw on a copy: { width, height, rgb: rgb.slice() }');
  }
  if (!(given instanceof Uint8Array)) {
    const rgb: unknown = given?.rgb;
    if (!(rgb instanceof Uint8Array || rgb instanceof Uint8ClampedArray)) {
      refuse(call, `${path} is ${shown(given)}`, 'give the bytes of a PNG or JPEG file, or { width, height, rgb }, each in a Uint8Array');
    }
    check(call, SHAPES.pixels, given, path);
    const length = given.width * given.height * 3;
    if (rgb.length !== length) {
      refuse(call, `${path}.rgb has ${rgb.length} bytes, but ${given.width} × ${given.height} pixels have ${length}`, 'give no alpha');
    }
  }
  // Not an `InputError`: a capture that was cut short may be whole at the next attempt.
  return ownImage(given).catch((error: unknown) => {
    throw new RecipeError(finding(call, `${path} is no PNG, JPEG or WebP file: ${messageOf(error)}`));
  });
}

function withOwnPictures(messages: readonly Message<GivenImage>[], call: Call, path: string): Promise<Message[]> {
  const own = async (part: MessagePart<GivenImage>, place: string): Promise<MessagePart> =>
    part.type === 'text' ? { ...part } : { ...part, image: await checkedPicture(part.image, call, `${place}.image`) };
  return Promise.all(
    messages.map(async ({ content, ...rest }, index) => {
      if (typeof content === 'string') return { ...rest, content };
      return { ...rest, content: await Promise.all(content.map((part, at) => own(part, `${path}[${index}].content[${at}]`))) };
    }),
  );
}

async function checkedObservation(given: Observation<GivenImage>, call: Call, path: string): Promise<Observation> {
  const fields = fieldsOf(given, OBSERVATION_FIELDS);
  check(call, SHAPES.observation, fields, path);
  const { screenshot, messages, elements, tools, results, ...rest } = fields;
  const copy = {
    ...rest,
    ...(elements && { elements: elements.map((element) => ({ ...element })) }),
    ...(tools && { tools: [...tools] }),
    ...(results && { results: [...results] }),
  };
  const [picture, chat] = await Promise.all([
    screenshot === undefined ? undefined : checkedPicture(screenshot, call, `${path}.screenshot`),
    messages && withOwnPictures(messages, call, `${path}.messages`),
  ]);
  return { ...copy, ...(picture && { screenshot: picture }), ...(chat && { messages: chat }) };
}

function checkedVerdict(given: Verdict, call: Call): Verdict {
  const fields = fieldsOf(given, VERDICT_FIELDS);
  check(call, SHAPES.verdict, fields);
  const { goal, progress = Number(goal), sideEffects = [], facts } = fields;
  if (!(progress >= 0 && progress <= 1)) refuse(call, `progress is ${progress}, but must be from 0 to 1`);
  return { ...fields, goal: Boolean(goal), progress, sideEffects: [...sideEffects], ...(facts && { facts: { ...facts } }) };
}

/** The session of an env or a corruption, with all that it gives checked. A wrong shape is a slip in the plugin, so it ends the run. */
export async function checkedSession(session: EnvSession<GivenImage>, origin: Origin): Promise<EnvSession> {
  const callOf = (method: string): Call => ({ ...origin, method });
  const opening = callOf(origin.isLayer ? 'wrap' : 'reset');
  if (typeof session !== 'object' || session === null) refuse(opening, `the value is ${shown(session)}, but must be a session`);
  // Only when it is needed: an episode that one reply ends takes no step.
  const having = (name: 'step' | 'verdict'): typeof session =>
    typeof session[name] === 'function' ? session : refuse(opening, `${name} is ${shown(session[name])}, but must be a function`);
  const { disturb, expert, close } = session;
  return {
    ...session,
    over: session.over,
    first: await checkedObservation(session.first, opening, 'first'),
    async step(action, sampled) {
      const result = fieldsOf(await having('step').step(action, sampled), ['observation', 'over', 'reward']);
      check(callOf('step'), SHAPES.step, result);
      if (!Number.isFinite(result.reward ?? 0)) refuse(callOf('step'), `reward is ${result.reward}, but must be finite`);
      const observation = await checkedObservation(result.observation, callOf('step'), 'observation');
      return { ...result, observation, over: Boolean(result.over) };
    },
    verdict: async (end) => checkedVerdict(await having('verdict').verdict(end), callOf('verdict')),
    disturb: disturb && (async (...args) => checkedObservation(await disturb.apply(session, args), callOf('disturb'), 'observation')),
    expert: expert && (async () => checkedDemonstration(await expert.call(session), callOf('expert'))),
    close: close?.bind(session),
  };
}

export function isReply(given: Action | Reply): given is Reply {
  return (given as Reply | undefined)?.role !== undefined;
}

function checkedDemonstration(given: Action | Reply | string, call: Call): Action | Reply | string {
  if (typeof given === 'string') return given;
  if (isReply(given)) return (check(call, SHAPES.reply, given), given);
  const fault = typeof given?.type === 'string' ? actionFault(given, [given.type]) : `the value is ${shown(given)}, but must be an action`;
  return fault ? refuse(call, fault) : given;
}

/** What an agent's `parse` gave, if that is an object. Its fields are for `actionFault`. */
export function parsedAction(given: Action | undefined, origin: Origin): Action | undefined {
  if (!given) return undefined;
  if (typeof given === 'object' && !(given instanceof Promise)) return given;
  return refuse({ ...origin, method: 'parse' }, `the value is ${shown(given)}, but must be an action or undefined`);
}

/** An agent and an env may agree on types of their own, which are among the `declared`. */
export function actionFault(action: Action, declared: readonly string[]): string | undefined {
  if (Object.hasOwn(ACTION_FIELDS, action.type)) return shapeFault(SHAPES.action, fieldsOf(action, []));
  return declared.includes(action.type) ? undefined : `type is ${shown(action.type)}, which is not among its actions`;
}

/** An env that is written for its agent may do without the field, so this only explains a step that has failed. */
export function missingField(action: Action): string | undefined {
  return Object.hasOwn(ACTION_FIELDS, action.type) ? ACTION_FIELDS[action.type].find((field) => !(field in action)) : undefined;
}

/** What an agent's `messages` gave. */
export function checkedMessages(given: readonly Message<GivenImage>[], origin: Origin): Promise<Message[]> {
  const call = { ...origin, method: 'messages' };
  check(call, SHAPES.messages, given);
  return withOwnPictures(given, call, '');
}

/** A term that is not finite is left out, since terms are averaged. */
export function checkedScore(given: unknown, origin: Origin, turns: number): Score {
  const [score, call] = [fieldsOf(given as Score, ['value', 'success', 'terms', 'turns']), { ...origin, method: 'score' }];
  check(call, SHAPES.score, score);
  if (score.turns && !(score.turns.length === turns && score.turns.every(Number.isFinite))) {
    refuse(call, `turns is ${shown(score.turns)}, but must hold a finite number for each of the episode's ${turns} turns`);
  }
  return { ...score, success: Boolean(score.success), terms: pickBy(score.terms, Number.isFinite) };
}

export function checkEnv(env: Env, plugin: string): void {
  check({ plugin, method: 'create' }, SHAPES.env, env);
}

/** What an env's `tasks` or a tasks plugin's `splits` gave. `plugin` is such as `env pocket`. */
export function checkedSplits(given: TaskSplits, plugin: string): TaskSplits {
  check({ plugin, method: plugin.startsWith('env ') ? 'tasks' : 'splits' }, SHAPES.splits, given);
  return given;
}
