import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import merge from 'lodash/merge.js';
import { HERMES } from '#core/model/chat/tool-calls.js';
import grpoAdvantage from '#plugins/advantage/grpo.js';
import success from '#plugins/reward/success.js';

const schema = JSON.parse(readFileSync(new URL('../../schemas/config.schema.json', import.meta.url), 'utf8'));
const validate = new Ajv({ useDefaults: true, strict: false }).compile(schema);

/** A valid config with these keys, and defaults for the rest. */
export function configOf(keys = {}) {
  const config = merge({ recipe: 1, policy: { model_name: 'fake' }, env: { plugin: 'counter' }, agent: { plugin: 'words' } }, keys);
  if (!validate(config)) throw new Error(JSON.stringify(validate.errors));
  return config;
}

export function taskOf(id, target = 1, more = {}) {
  return { id, template: 'count', maxSteps: 4, data: { target }, ...more };
}

/** The task is to tap `target` times. `hook(event, task)` runs before each reset, step and verdict, and may throw or wait. */
export function counterEnv({ maxParallel = 64, hook } = {}) {
  const env = {
    observes: ['text'],
    actions: ['tap', 'back'],
    maxParallel,
    open: 0,
    mostOpen: 0,
    async reset(task) {
      await hook?.('reset', task);
      env.mostOpen = Math.max(env.mostOpen, ++env.open);
      const { target } = task.data;
      let count = 0;
      const observe = () => ({ instruction: task.id, text: `${count}/${target}` });
      return {
        first: observe(),
        async step({ type }) {
          await hook?.('step', task);
          if (type === 'tap') count++;
          return { observation: observe(), over: type === 'back' };
        },
        async verdict() {
          await hook?.('verdict', task);
          return { goal: count === target, progress: count >= target ? 1 : count / target, sideEffects: [] };
        },
        expert: async () => ({ type: count < target ? 'tap' : 'done' }),
        close: async () => void env.open--,
      };
    },
  };
  return env;
}

/** A reply is the name of an action. */
export const wordsAgent = {
  observes: ['text'],
  actions: ['tap', 'back'],
  messages: (observation, history) => [
    ...history.flatMap(({ observation, reply }) => [
      { role: 'user', content: observation.text },
      { role: 'assistant', content: reply.text, tokens: reply.tokens },
    ]),
    { role: 'user', content: observation.text },
  ],
  parse: (reply) => (['tap', 'back', 'done', 'abort'].includes(reply) ? { type: reply } : undefined),
  format: ({ type }) => type,
};

const END = 0;
const encode = (text) => [...Buffer.from(text)];
const decode = (tokens) => Buffer.from(tokens.filter((token) => token !== END)).toString();

/**
 * A policy whose tokens are bytes, whose replies come from `say(promptText, random)`, and which records its calls.
 * A token's log-probability is −1 in the sampler, −2 in the reference, and −1.25 less the updates so far in the trainer.
 */
export function fakePolicy({ say = (_, random) => random.pick(['tap', 'done']), contextLength = 1000, skips = () => false } = {}) {
  const calls = { prompt: 0, generate: [], logprobs: [], accumulate: [], update: [] };
  const filled = (sequence, value) => new Float32Array(sequence.reply.length).fill(value);
  const current = () => -1.25 - calls.update.length;
  return {
    calls,
    contextLength,
    tokens: { requested: 0, computed: 0 },
    chat: {
      decode,
      reply: (text) => [...encode(text), END],
      replyTo: () => ({
        ...HERMES,
        teach: (reply) => ({ tokens: [...encode(reply.content ?? reply), END], text: reply.content ?? reply }),
      }),
      async prompt(messages) {
        calls.prompt++;
        return { tokens: messages.flatMap(({ content, tokens }) => [...(tokens ?? encode(content)), ...encode('|')]), images: [] };
      },
    },
    async generate(requests, settings) {
      calls.generate.push({ count: requests.length, settings });
      return requests.map(({ prompt, random }) => {
        const tokens = [...encode(say(decode(prompt.tokens), random)), END].slice(0, settings.maxNewTokens);
        return { tokens, logprobs: tokens.map(() => -1), text: decode(tokens), finish: tokens.at(-1) === END ? 'end' : 'length' };
      });
    },
    async logprobs(sequences, weights) {
      calls.logprobs.push({ weights, count: sequences.length, updatesBefore: calls.update.length });
      return sequences.map((sequence) => filled(sequence, weights === 'reference' ? -2 : current()));
    },
    async accumulate(sequences, settings) {
      calls.accumulate.push({ sequences: sequences.map((sequence) => ({ ...sequence })), settings });
      const result = (sequence) => ({ logprobs: filled(sequence, current()), metrics: { clip_fraction: filled(sequence, 1) } });
      return { loss: 1, sequences: sequences.map(result) };
    },
    async update(settings) {
      const skipped = skips(calls.update.length);
      calls.update.push(settings);
      return { gradNorm: skipped ? NaN : 2, skipped };
    },
  };
}

export const rolloutObjective = { learnsFrom: 'rollouts', usesReference: false, learnsAtZeroAdvantage: false };

export function fakeTrainer({ config, policy = fakePolicy(), signal = new AbortController().signal, ...slots } = {}) {
  const warnings = [];
  return {
    stage: 'train',
    config: configOf(config),
    policy,
    signal,
    warnings,
    warn: (_topic, message) => warnings.push(message),
    slots: {
      env: counterEnv(),
      corruption: [],
      batch: [],
      guard: [],
      agent: wordsAgent,
      reward: success.create(),
      advantage: grpoAdvantage.create({ normalize: true, epsilon: 1e-6 }),
      objective: rolloutObjective,
      optimizer: { lr: 0.5 },
      scheduler: { factor: () => 1 },
      sampler: { generate: (model, requests, settings) => model.generate(requests, settings) },
      ...slots,
    },
  };
}
