// The memory that a teacher takes beside the policy: its weights, and one pass that gives log-probabilities.
import clamp from 'lodash/clamp.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import type { ModelFiles } from '../../model/hub/model-files.js';
import type { Limits } from '../../model/policy/policy.js';
import type { BuiltSlots } from '../../plugin/define.js';
import { Estimate, type Bytes, type Setup } from './estimate.js';
import type { Workload } from './workload.js';

export interface TeacherParts {
  readonly name: string;
  readonly config: RecipeConfig;
  readonly files: ModelFiles;
  readonly slots: Pick<BuiltSlots, 'model' | 'backend' | 'lora' | 'optimizer' | 'objective'>;
}

export interface TeacherPlan extends Pick<Setup, 'use' | 'precision' | 'memory'> {
  readonly name: string;
  readonly bytes: Bytes;
  readonly limits: Limits;
}

/** A pass takes about so many tokens, or one sample. Larger ones are hardly faster, and the policy has more use for the room. */
const PASS_TOKENS = 2048;

/** `workload` is the policy's longest sample. */
export function planTeacher(name: string, setup: Setup, workload: Workload): TeacherPlan {
  const { use, precision, memory } = setup;
  const estimate = new Estimate(setup);
  const samples = clamp(Math.floor(PASS_TOKENS / workload.tokens), 1, 8);
  // Where prompts are short or shared, nearly every token of a pass is a reply's, and has logits.
  const logprobs = estimate.logprobs({ ...workload, replyTokens: workload.tokens - 1 }, samples);
  const bytes = estimate.total({ gradient: 0, logprobs, prompts: 0, cache: 0, draws: 0 });
  return { name, bytes, use, precision, memory, limits: { passTokens: samples * workload.tokens, replyWeight: 1, cachedTokens: 0 } };
}
