// From a rehearsal to the whole stage.
import type { RecipeConfig } from '../../schemas/options.js';
import { checkpointBytes, freeBytes, mostCheckpoints, sizeText, SPACE_REMEDY } from '../run/space.js';
import { counted } from '../run/text.js';
import type { BatchPlan } from '../train/batch.js';
import { testConditions } from '../train/corruptions.js';
import type { Trainer } from '../train/trainer.js';
import type { TaskSplits } from '../train/types.js';
import type { Finding } from './finding.js';
import type { Rehearsal } from './rehearsal.js';

export function secondsOf(config: RecipeConfig, plan: BatchPlan, { test, validation }: TaskSplits, { perEpisode }: Rehearsal): number {
  const { max_num_steps: steps, val_at_start, val_at_end, val_period, val_num_generations_per_prompt: samples } = config.grpo;
  const periodic = val_period > 0 ? Math.floor((steps - Number(val_at_end)) / val_period) : 0;
  const between = validation ? (periodic + Number(val_at_end)) * validation.length : Math.max(periodic, 0) * test.length;
  const tested = ((Number(val_at_start) + Number(val_at_end)) * test.length + between) * samples * testConditions(config).length;
  return steps * plan.episodes * (perEpisode.playing + perEpisode.training) + tested * perEpisode.playing;
}

/** `taken`: the bytes that earlier stages keep. Gives them with this stage's. */
export function examineDisk(trainer: Trainer, config: RecipeConfig, taken: number): { finding: Finding; taken: number } {
  const [each, count] = [checkpointBytes(trainer), mostCheckpoints(config)];
  const needed = taken + each * count;
  const free = freeBytes(config.run.dir ?? 'runs');
  const earlier = taken > 0 ? `, after ${sizeText(taken)} of earlier stages` : '';
  const kept = `up to ${counted(count, 'checkpoint')} of ${sizeText(each)}${earlier}`;
  const text = `${free === undefined ? 'the free space is not known' : `${sizeText(free)} free`}; ${kept}`;
  const fits = needed <= (free ?? Infinity);
  return { finding: { topic: 'disk', grade: fits ? 'ok' : 'fatal', text: fits ? text : `${text}\n  ${SPACE_REMEDY}` }, taken: needed };
}
