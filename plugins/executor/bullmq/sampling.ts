// Generating replies for another process, and counting the tokens that it took.
import { Random } from 'recipe-rl';
import type { Completion, GenerationRequest, GenerationSettings, Policy } from 'recipe-rl/experimental';
import type { Messages } from './messages.js';

type Tokens = Policy['tokens'];

/** What `work` gives, and the tokens that it put through `policy`. */
export async function counting<T>(policy: Policy, work: () => Promise<T>): Promise<[T, Tokens]> {
  const { requested, computed } = policy.tokens;
  const result = await work();
  return [result, { requested: policy.tokens.requested - requested, computed: policy.tokens.computed - computed }];
}

export function addTokens(total: { requested: number; computed: number }, { requested, computed }: Tokens): void {
  total.requested += requested;
  total.computed += computed;
}

/** Each request's random stream comes and goes as its state, so its episode draws what it would have drawn here. */
export async function answerSamples(
  { requests, settings }: Messages['samples'],
  generate: (requests: readonly GenerationRequest[], settings: GenerationSettings) => Promise<Completion[]>,
): Promise<Omit<Messages['sampled'], 'tokens'>> {
  const live = requests.map(({ random: state, ...request }) => ({ ...request, random: Object.assign(new Random(), { state }) }));
  return { replies: await generate(live, settings), randoms: live.map(({ random }) => random.state) };
}
