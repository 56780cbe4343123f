// Sampling as a graph, so that only tokens leave the device.
import range from 'lodash/range.js';
import type { Backend, Call } from '../../tensor/backend/backend.js';
import { floats, integers, scalar } from '../../tensor/data.js';
import { constant, input, maximum, softmax, where, type Tensor } from '../../tensor/index.js';
import type { GenerationSettings, Truncation } from './policy.js';
import { Program } from './program.js';

/** The held tensor that tokens are drawn from: [outputs, vocabulary]. */
export const LOGITS = 'logits';

/** A token that is this much less likely than the best is never drawn. */
const NEGLIGIBLE = 1e-14;
/** They bring a cut to within a factor of 1 + 2e-6, from a range of 1/NEGLIGIBLE. */
const BISECTIONS = 24;

const rowSum = (x: Tensor): Tensor => x.sum([-1], { keep: true });
const indices = (count: number): Tensor => constant(range(count));

/** The highest cut, from `low` up, above which the tokens' `amount`s add up to `wanted`. Bisection needs no sorting. */
function raiseCut(p: Tensor, low: Tensor, amount: (kept: Tensor) => Tensor, wanted: Tensor): Tensor {
  let high = p.rowMax();
  for (let turn = 0; turn < BISECTIONS; turn++) {
    const middle = low.sqrt().mul(high.sqrt());
    const tooFew = rowSum(amount(p.greater(middle).toFloat())).less(wanted);
    [low, high] = [where(tooFew, low, middle), where(tooFew, middle, high)];
  }
  return low;
}

/** `p` with 0 for the tokens below `floor` × the best, and for those that top-k and then top-p remove. */
function truncated(p: Tensor, floor: Tensor | number, topK: Tensor | undefined, topP: Tensor | undefined): Tensor {
  const above = (cut: Tensor): Tensor => p.mul(p.greater(cut).toFloat());
  let cut = p.rowMax().mul(floor);
  if (topK) cut = raiseCut(p, cut, (kept) => kept, topK);
  if (topP) cut = raiseCut(p, cut, (kept) => p.mul(kept), topK ? rowSum(above(cut)).mul(topP) : topP);
  return above(cut);
}

/** The logarithm of the probability that top-k and top-p keep. logits: [rows, vocabulary], at the temperature. Gives [rows]. */
export function logKeptMass(logits: Tensor, { topK, topP }: Truncation): Tensor {
  const kept = truncated(softmax(logits), NEGLIGIBLE, topK > 0 ? constant(topK) : undefined, topP < 1 ? constant(topP) : undefined);
  return kept.sum([-1]).log();
}

/** In each row, the entry in whose span of the running sum `target` falls, and how far in. It is never an entry of 0. */
function locate(masses: Tensor, target: Tensor): { index: Tensor; mass: Tensor; rest: Tensor } {
  const [before, all] = [masses.sumBefore(), indices(masses.size(-1))];
  const index = where(before.greater(target), 0, where(masses.greater(0), all, 0)).rowMax();
  const chosen = (x: Tensor): Tensor => rowSum(where(all.sub(index).square().less(0.5), x, 0));
  return { index, mass: chosen(masses), rest: maximum(target.sub(chosen(before)), 0) };
}

/**
 * Temperature, top-k and then top-p, as in transformers. logits: [rows, vocabulary]. `uniform` and the results: [rows, 1].
 * A log-probability is that before top-k and top-p, and is not finite when the logits are not.
 */
function drawTokens(logits: Tensor, uniform: Tensor, cuts: { topK: boolean; topP: boolean }): { token: Tensor; logprob: Tensor } {
  const [rows, vocabulary] = [logits.shape[0]!, logits.size(1)];
  const setting = (name: string): Tensor => input(`draw:${name}`, []);
  const p = softmax(logits.div(setting('temperature')));
  const kept = truncated(p, setting('floor'), cuts.topK ? setting('top_k') : undefined, cuts.topP ? setting('top_p') : undefined);

  // First a run of tokens and then one of them: a float32 sum over the whole vocabulary would lose the rare ones.
  const runs = range(Math.floor(Math.sqrt(vocabulary)), 0).find((count) => vocabulary % count === 0)!;
  const length = vocabulary / runs;
  const inRuns = kept.reshape([rows, runs, length]);
  const totals = inRuns.sum([-1]);
  const run = locate(totals, rowSum(totals).mul(uniform));
  const row = input('draw:row', [rows, 1]);
  const token = locate(inRuns.reshape([-1, length]).gather(row.mul(runs).add(run.index).reshape([rows]).toIndex()), run.rest);
  return { token: run.index.mul(length).add(token.index), logprob: token.mass.log() };
}

/** Has a graph for each choice of cuts that is used. */
export class TokenSampler {
  private readonly programs = new Map<string, Program>();

  constructor(
    private readonly backend: Backend,
    private readonly vocabularySize: number,
  ) {}

  /** The call that fetches a `token` and its `logprob` for each of `uniforms`, from the row of the logits that `outputs` names. */
  async call(
    { temperature, topK, topP }: Pick<GenerationSettings, 'temperature' | 'topK' | 'topP'>,
    outputs: readonly number[],
    uniforms: readonly number[],
  ): Promise<Call> {
    const greedy = temperature === 0 || topK === 1;
    const column = [outputs.length, 1];
    const feeds = {
      'draw:output': integers(outputs),
      // Of tokens that tie for the best, greedy decoding takes the first.
      'draw:uniform': floats(greedy ? uniforms.map(() => 0) : uniforms, column),
      'draw:row': floats(range(outputs.length), column),
      'draw:temperature': scalar(temperature || 1),
      'draw:floor': scalar(greedy ? 1 - 2 ** -23 : NEGLIGIBLE),
      'draw:top_k': scalar(topK),
      'draw:top_p': scalar(topP),
    };
    return {
      graph: await this.program({ topK: !greedy && topK > 0, topP: !greedy && topP < 1 }).load(),
      feeds,
      fetch: ['token', 'logprob'],
    };
  }

  private program(cuts: { topK: boolean; topP: boolean }): Program {
    const key = JSON.stringify(cuts);
    if (!this.programs.has(key)) {
      const logits = input(LOGITS, ['outputs', this.vocabularySize]).gather(input('draw:output', ['draws'], 'int32'));
      this.programs.set(key, new Program(this.backend, () => drawTokens(logits, input('draw:uniform', ['draws', 1]), cuts)));
    }
    return this.programs.get(key)!;
  }
}
