// All that passes between a run and its workers, and the form that each must have before it is used.
import { Ajv, type SchemaObject } from 'ajv';
import { CheckError, InputError, RecipeError, type Modality } from 'recipe-rl';
import type {
  Actor, Assignment, Completion, GenerationSettings, GradientResult, PassSettings, Policy, Prompt, RandomState, Rollouts, TrainSequence,
} from 'recipe-rl/experimental';
import { KEY, SPACE } from './store.js';

export const KINDS = ['rollouts', 'samples', 'gradients', 'points'] as const;
export type Kind = (typeof KINDS)[number];

/** A job on the queue. `stage` and `input` are keys in the store. */
export interface Job {
  readonly run: string;
  readonly store: string;
  /** Where its results go. */
  readonly space: string;
  readonly input: string;
  readonly stage?: string;
  /** Their key in the store; or `update-<count>`, where the run samples for itself and sends none. */
  readonly weights?: string;
}

/** What a job returns. With an `error` the work itself was refused, and another worker would refuse it too. */
export interface JobResult {
  readonly worker: string;
  /** Those that it was done with. */
  readonly weights?: string;
  readonly output?: string;
  readonly error?: { readonly message: string; readonly exitCode: number };
}

/** Keys by relative path. */
export type Folder = Readonly<Record<string, string>>;

export interface StageDescription {
  readonly name: string;
  readonly config: object;
  readonly contextLength: number;
  /** What the agent reads. */
  readonly observes: readonly Modality[];
  readonly maxScreenshots?: number;
  readonly model: { readonly name: string; readonly files: Folder; readonly weights: Folder };
  readonly fromScratch: boolean;
  /** An earlier stage's adapter, and that of `lora.restore_from`. */
  readonly adapter?: Folder;
  readonly restored?: Folder;
  /** True if replies come from the run's own process. */
  readonly runSamples: boolean;
}

type Tokens = Policy['tokens'];

export interface Messages {
  readonly job: Job;
  readonly result: JobResult;
  readonly stage: StageDescription;
  readonly rollouts: { readonly assignments: readonly Assignment[]; readonly actor: Actor };
  readonly played: Rollouts & { readonly tokens: Tokens; readonly warnings: readonly (readonly [topic: string, message: string])[] };
  readonly samples: {
    readonly requests: readonly { prompt: Prompt; random: RandomState; continues?: boolean }[];
    readonly settings: GenerationSettings;
  };
  readonly sampled: { readonly replies: readonly Completion[]; readonly randoms: readonly RandomState[]; readonly tokens: Tokens };
  /** With `logprobsOf`, only log-probabilities are wanted, under those weights. */
  readonly gradients: {
    readonly sequences: readonly TrainSequence[];
    readonly pass: PassSettings;
    readonly logprobsOf?: 'current' | 'reference';
  };
  readonly computed: GradientResult & { readonly gradient?: string; readonly tokens: Tokens };
  readonly points: {
    readonly name: string;
    readonly scale?: string;
    readonly stages: readonly { name: string; from?: string; config: object }[];
  };
  readonly finished: { readonly files: Folder; readonly error?: JobResult['error'] };
}

/** A key that ends in `?` may be absent. */
function record(fields: Record<string, SchemaObject>): SchemaObject {
  const properties = Object.fromEntries(Object.entries(fields).map(([name, field]) => [name.replace('?', ''), field]));
  return { type: 'object', properties, required: Object.keys(fields).filter((name) => !name.endsWith('?')) };
}

const list = (items: SchemaObject): SchemaObject => ({ type: 'array', items });
const matching = (pattern: string): SchemaObject => ({ type: 'string', pattern: `^(?:${pattern})$` });
const [text, number, flag, map] = [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }, { type: 'object' }];
const count = { type: 'integer', minimum: 0 };
const key = matching(KEY);
const weights = matching(`${KEY}|update-\\d+`);
/** No part of a path begins with a dot, so none leads out of its folder. */
const folder = { type: 'object', propertyNames: matching('[^./\\\\:][^/\\\\:]*(?:/[^./\\\\:][^/\\\\:]*)*'), additionalProperties: key };
const error = record({ message: text, exitCode: count });
const tokens = record({ requested: count, computed: count });
const random = { ...list({ type: 'integer' }), minItems: 4, maxItems: 4 };
const source = record({
  image: record({ hash: text, width: count, height: count }),
  ...{ sizes: list({ ...list(count), minItems: 2, maxItems: 2 }), resampling: { enum: ['bicubic', 'lanczos'] } },
  ...{ left: count, top: count, patch: count, merge: count },
});
const patches = record({ hash: text, rows: count, columns: count, 'source?': source });
const prompt = record({ tokens: list(count), images: list(record({ start: count, length: count, patches })) });
const settings = record({ maxNewTokens: count, temperature: number, topP: number, topK: count, stopStrings: list(text) });
const reply = record({ tokens: list(count), logprobs: list(number), text, finish: { enum: ['end', 'stop', 'length'] } });
const task = record({ id: text, template: text, maxSteps: count });
const placed = { id: text, task, group: count, rollout: count, 'corruptions?': list(text) };
const episode = record({ ...placed, ending: text, turns: list(record({ observation: map, prompt, reply, 'reward?': number })) });

const SCHEMAS: Record<keyof Messages, SchemaObject> = {
  job: {
    ...record({ run: matching('[0-9a-f]{16}'), store: text, space: matching(SPACE), input: key, 'stage?': key, 'weights?': weights }),
    additionalProperties: false,
  },
  result: record({ worker: text, 'weights?': weights, 'output?': key, 'error?': error }),
  stage: record({
    ...{ name: text, config: map, contextLength: count, model: record({ name: text, files: folder, weights: folder }) },
    ...{ fromScratch: flag, 'adapter?': folder, 'restored?': folder, runSamples: flag, observes: list(text), 'maxScreenshots?': count },
  }),
  rollouts: record({
    assignments: list(record({ ...placed, key: list({ type: ['string', 'number'] }) })),
    actor: { anyOf: [{ const: 'expert' }, settings] },
  }),
  played: record({
    episodes: list(episode),
    retries: count,
    samplingSeconds: number,
    envSeconds: number,
    tokens,
    warnings: list(list(text)),
  }),
  samples: record({ requests: list(record({ prompt, random })), settings }),
  sampled: record({ replies: list(reply), randoms: list(random), tokens }),
  gradients: record({
    sequences: list(record({ prompt, reply: list(count) })),
    pass: record({ temperature: number }),
    'logprobsOf?': { enum: ['current', 'reference'] },
  }),
  computed: record({ loss: number, sequences: list(record({ logprobs: map, metrics: map })), 'gradient?': key, tokens }),
  points: record({
    name: matching('[^/\\\\]+'),
    'scale?': text,
    stages: { ...list(record({ name: text, 'from?': text, config: map })), minItems: 1 },
  }),
  finished: record({ files: folder, 'error?': error }),
};

// A loss or a log-probability may be infinite.
const ajv = new Ajv({ strict: false, strictNumbers: false });

export class Malformed extends RecipeError {}

export function checked<K extends keyof Messages>(name: K, value: unknown): Messages[K] {
  if (ajv.validate(SCHEMAS[name], value)) return value as Messages[K];
  throw new Malformed(`a message from the queue is not valid: ${ajv.errorsText(ajv.errors, { dataVar: name })}`);
}

export function errorFrom({ message, exitCode }: NonNullable<JobResult['error']>): RecipeError {
  return new (exitCode === 2 ? InputError : exitCode === 3 ? CheckError : RecipeError)(message);
}

/** `owner` is a build's name, or for samples that a run serves itself, its id. */
export function queueName(kind: Kind, owner: string): string {
  return `${kind}-${owner}`;
}
