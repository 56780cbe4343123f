// Only a GPU computes in a half type, so nothing but the user's own device can show that it does so rightly. Before a model loads,
// a tiny one samples and takes a gradient there, in float32 and in the half type, and the two must agree.
import range from 'lodash/range.js';
import { CheckError, messageOf, RecipeError } from '../../base/errors.js';
import { Random } from '../../base/random.js';
import type { Backend } from '../../tensor/backend/backend.js';
import { elementCount, floats, type HalfType } from '../../tensor/data.js';
import { input } from '../../tensor/index.js';
import { Decoder } from '../layers/decoder.js';
import { ModelSettings } from '../layers/model-settings.js';
import { Decoding } from './decoding.js';
import { ForwardBackward } from './forward-backward.js';
import { Network } from './network.js';
import { Parameters, type Precision } from './parameters.js';
import { Program } from './program.js';
import type { Objective } from './training.js';
import { gradientName, WeightStore } from './weights.js';

const CONFIG = {
  hidden_size: 64,
  intermediate_size: 128,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  num_hidden_layers: 2,
  vocab_size: 64,
};
/** Of a result's length, as a vector. Rounding to bfloat16 moves these by under 0.02, and a wrong kernel by about 1. */
const TOLERANCE = 0.06;
const PASS = { temperature: 1, microBatchSize: 2 };

const objective: Objective = {
  learnsFrom: 'demonstrations',
  usesReference: false,
  learnsAtZeroAdvantage: true,
  loss: ({ logprobs }) => ({ loss: logprobs.neg(), metrics: {} }),
};

/** Named results of one precision. It takes the log-probabilities of `replies` or, without them, of what it samples. */
async function trial(backend: Backend, half?: HalfType, given?: readonly (readonly number[])[]): Promise<Trial> {
  const architecture = new Decoder(new ModelSettings('the trial model', CONFIG), {
    prefix: 'trial',
    bias: { qkv: false, output: false, mlp: false },
    headNorm: false,
    tiedEmbeddings: true,
    defaults: { ropeTheta: 10_000, contextLength: 64 },
  });
  const parameters = new Parameters(undefined, undefined, { half });
  const network = new Network(architecture, parameters, backend);
  const [passes, decoding] = [new ForwardBackward(network, objective), new Decoding(network, { endTokens: new Set(), decode: () => '' })];
  const store = new WeightStore([backend], parameters, 'gradients');
  const random = new Random('trial');
  const values = (shape: readonly number[]): number[] => range(elementCount(shape)).map(() => (shape.length > 1 ? random.normal() / 8 : 1));
  await store.put(new Map(parameters.all.map((parameter) => [parameter, floats(values(parameter.shape), parameter.shape)])));
  await store.clearGradients();

  const prompts = [9, 14].map((length) => ({ tokens: range(length).map(() => random.int(CONFIG.vocab_size)), images: [] }));
  const settings = { maxNewTokens: 8, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
  const sampled = await decoding.generate(prompts.map((prompt, at) => ({ prompt, random: new Random('trial', at) })), settings);
  const replies = given ?? sampled.map(({ tokens }) => tokens);
  const sequences = prompts.map((prompt, at) => ({ prompt, reply: replies[at]!, weight: 1, advantage: 1 }));
  const logprobs = (await passes.accumulate(sequences, PASS)).sequences.flatMap((sequence) => [...sequence.logprobs]);

  const names = parameters.all.map(({ name }) => name);
  const reader = new Program(backend, () => ({ copy: input('held', ['size']).neg() }));
  const gradient: number[][] = [];
  for (const name of names) {
    const { copy } = await reader.run({ bind: { held: gradientName(name) }, fetch: ['copy'], flat: true });
    gradient.push([...(copy!.data as Float32Array)]);
  }
  await backend.free([...names, ...names.map(gradientName)]);
  return {
    replies: sampled.map(({ tokens }) => tokens),
    sampled: sampled.flatMap((reply) => reply.logprobs),
    logprobs,
    gradient: gradient.flat(),
  };
}

interface Trial {
  readonly replies: readonly (readonly number[])[];
  /** The sampler's log-probabilities of `replies`. */
  readonly sampled: readonly number[];
  readonly logprobs: readonly number[];
  readonly gradient: readonly number[];
}

function distance(found: readonly number[], expected: readonly number[]): number {
  const length = (values: readonly number[]): number => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0));
  const apart = length(found.map((value, at) => value - expected[at]!));
  return apart === 0 ? 0 : apart / length(expected);
}

/** How far the half type is from float32, in each kind of result. */
export async function precisionErrors(backend: Backend, half: HalfType): Promise<Record<string, number>> {
  const rounded = await trial(backend, half);
  const exact = await trial(backend, undefined, rounded.replies);
  return {
    'sampled log-probabilities': distance(rounded.sampled, exact.logprobs),
    'log-probabilities': distance(rounded.logprobs, exact.logprobs),
    gradients: distance(rounded.gradient, exact.gradient),
  };
}

export async function checkPrecision(backend: Backend, { half }: Precision): Promise<void> {
  if (!half) return;
  const refuse = (finding: string): never => {
    throw new CheckError(`${half} does not work on ${backend.description}: ${finding}\n  set policy.precision=float32`);
  };
  const errors = await precisionErrors(backend, half).catch((error: unknown) => {
    if (error instanceof RecipeError && error.constructor === RecipeError) refuse(messageOf(error));
    throw error;
  });
  for (const [what, error] of Object.entries(errors)) {
    if (!(error <= TOLERANCE)) refuse(`a small model's ${what} differ from float32's by ${(100 * error).toFixed(0)}%`);
  }
}
