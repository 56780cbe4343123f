// The KL from the policy to its objective's teacher, measured on an evaluation's replies. Those were drawn from the policy, so the mean
// of log π − log π_teacher over their tokens estimates KL(π ‖ π_teacher) per token.
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';
import type { Episode } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';
import type { TeacherLogRatio } from './figures.js';
import { generationSettings } from './generation.js';

export interface MeasuredEpisode extends Episode {
  readonly teacher?: TeacherLogRatio;
}

/** The same episodes, measured if the stage has a teacher. */
export async function againstTeacher(trainer: Trainer, episodes: readonly Episode[]): Promise<readonly MeasuredEpisode[]> {
  const { config, slots, policy, teacher, warn } = trainer;
  if (!teacher) return episodes;
  const { temperature, topP, topK } = generationSettings(config, 'evaluation');
  const turns = episodes.flatMap((episode) => episode.turns).filter(({ reply }) => reply.tokens.length > 0);
  if (temperature === 0 || topP < 1 || topK > 0 || slots.sampler.served) {
    const needs = "replies drawn from the whole distribution of a policy that is loaded here";
    const remedy = 'in policy.generation, set val_temperature above 0, val_top_p=1 and top_k=null';
    warn('teacher KL', `evaluations give no KL to the teacher, which takes ${needs}\n  ${remedy}`);
    return episodes;
  }
  const sequences = turns.map(({ prompt, reply }) => ({ prompt, reply: reply.tokens }));
  const pass = { temperature, microBatchSize: config.policy.train_micro_batch_size };
  // A server's own log-probabilities may be those of another temperature.
  const [own, logprobs] = [await policy.logprobs(sequences, 'current', pass), await teacher.logprobs(sequences, pass)];
  const ratios = new Map(turns.map((turn, index) => [turn, sum(own[index]!) - sum(logprobs[index]!)]));
  return episodes.map((episode) => ({
    ...episode,
    teacher: { log_ratio: sumBy(episode.turns, (turn) => ratios.get(turn) ?? 0), tokens: sumBy(episode.turns, 'reply.tokens.length') },
  }));
}
