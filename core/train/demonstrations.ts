// Supervised data from an env's expert: its actions as replies to train on, and which of its episodes are fit to learn from.
import { CheckError, InputError, RecipeError } from '../base/errors.js';
import type { Prompt } from '../model/chat/messages.js';
import type { Completion } from '../model/policy/policy.js';
import type { Episode, ScoredEpisode } from '../plugin/domain.js';
import { isReply } from '../plugin/return-values.js';
import type { EpisodeContext, Trainer } from '../plugin/trainer.js';
import type { LiveEpisode } from './episode.js';
import type { PromptBuilder } from './prompts.js';

/** The expert's action as a reply, in the chat template's words. It is then parsed like any other, so the env gets what the text says. */
export async function demonstrate(
  trainer: EpisodeContext,
  episode: LiveEpisode,
  prompt: Prompt,
  builder: PromptBuilder,
): Promise<Completion | undefined> {
  const action = await episode.expertAction();
  if (action === undefined) return undefined;
  const { config, slots: { agent }, policy, warn } = trainer;
  const { task } = episode.assignment;
  const format = policy.chat.replyTo!(prompt);
  const isGiven = typeof action === 'string' || isReply(action);
  const reply = isGiven ? action : ({ role: 'assistant', content: agent.format(action, episode.observation, format) } as const);
  const { tokens, text, omitsReasoning } = format.teach(reply);
  if (omitsReasoning) {
    const finding = `the chat template of ${config.policy.model_name} has no place for a reply's reasoning, so it is not taught`;
    warn('reasoning', `${finding}, first in ${task.place ?? task.id}\n  to teach it, write it into the reply's content`);
  }
  if (!episode.read(prompt, text)) {
    if (isGiven) {
      const finding = `has a reply that agent ${config.agent.plugin} cannot parse: ${JSON.stringify(text)}`;
      throw new InputError(`${task.place ?? task.id}  ${finding}\n  write it as that agent asks, or give the turn an action instead`);
    }
    throw new RecipeError(`agent ${config.agent.plugin} cannot parse its own demonstration: ${JSON.stringify(text)}`);
  }
  const length = prompt.tokens.length + tokens.length;
  if (length > builder.budget.total) builder.refuse(task, `a demonstration of ${length} tokens`);
  return { tokens, logprobs: [], text, finish: 'end' };
}

/**
 * Whether the expert was wrong, or was cut short. An `offline` env's demonstrations are data, which its verdict does not judge, and
 * an env that grades may have no goal to reach.
 */
function isFailedDemonstration({ slots }: Trainer, { ending, verdict, score }: ScoredEpisode): boolean {
  if (slots.env.offline || verdict.goal || score.success) return false;
  return ending !== 'done' || !verdict.score;
}

function failedDemonstrationText({ task, ending, turns }: Episode): string {
  const remedy =
    ending === 'step_limit'
      ? "raise grpo.max_rollout_turns or the task's own limit on turns"
      : ending === 'loop'
        ? 'raise grpo.loop_limit or grpo.stuck_limit, or mend the expert'
        : "mend the expert; if it is right, make the env's verdict say goal, or give a score";
  return `task ${task.place ?? task.id} ended as ${ending} at turn ${turns.length}, without its goal\n  ${remedy}`;
}

/** The failed demonstrations, with no sound one among them, that stop a stage. */
const HOPELESS = 64;

/** Those that failed are `excluded`. While all have, further rounds are played, so that a small step does not stop a stage by chance. */
export async function soundDemonstrations(trainer: Trainer, playRound: () => Promise<ScoredEpisode[]>): Promise<ScoredEpisode[]> {
  const batch: ScoredEpisode[] = [];
  for (;;) {
    const tried = new Set(batch.map(({ task }) => task.id));
    const round = await playRound();
    batch.push(...round.map((episode) => (isFailedDemonstration(trainer, episode) ? { ...episode, excluded: true } : episode)));
    const failed = batch.filter(({ excluded }) => excluded);
    if (!failed[0]) return batch;
    const example = failedDemonstrationText(failed[0]);
    if (failed.length < batch.length) {
      const finding = `${failed.length} of a step's ${batch.length} demonstrations failed, and are left out`;
      trainer.warn('demonstration', `${finding}; trained_episodes in metrics.jsonl counts the rest\n  ${example}`);
      return batch;
    }
    if (batch.length >= HOPELESS || round.every(({ task }) => tried.has(task.id))) {
      const finding = `all ${batch.length} demonstrations that env ${trainer.config.env.plugin} gave for a step failed`;
      throw new CheckError(`${finding}, so there is nothing to train on\n  ${example}`);
    }
  }
}
