// NeMo RL's `policy.scheduler`, a list of torch's schedulers, as a recipe's warm-up and constant or cosine schedule, and back.
import get from 'lodash/get.js';
import type { CosineSchedulerOptions, RecipeConfig } from '../../../../schemas/options.js';
import type { Foreign } from '../foreign-config.js';
import { readSchedule, shareOf, type Schedule } from '../mappings.js';
import type { Settings } from '../table.js';

const TORCH = 'torch.optim.lr_scheduler';
const FLAT = { name: `${TORCH}.ConstantLR`, kwargs: { factor: 1, total_iters: 1e10 } };

/** torch's defaults, for each class that a schedule here can be made of. */
const CLASSES = {
  LinearLR: { start_factor: 1 / 3, end_factor: 1, total_iters: 5 },
  ConstantLR: { factor: 1 / 3, total_iters: 5 },
  CosineAnnealingLR: { T_max: 0, eta_min: 0 },
};

function ramp(start: number, steps: number): object {
  return { name: `${TORCH}.LinearLR`, kwargs: { start_factor: start, end_factor: 1, total_iters: steps } };
}

export const EXAMPLE_SCHEDULE = [ramp(0.1, 50), FLAT, { milestones: [50] }];

/** The arguments of a part of that class, unless it has some that are not understood. */
function argumentsOf<Name extends keyof typeof CLASSES>(part: unknown, name: Name): (typeof CLASSES)[Name] | undefined {
  if (get(part, 'name') !== `${TORCH}.${name}` || Object.keys(part!).some((key) => key !== 'name' && key !== 'kwargs')) return undefined;
  const given = get(part, 'kwargs') ?? {};
  const isKnown = ([key, value]: [string, unknown]): boolean => Object.hasOwn(CLASSES[name], key) && typeof value === 'number';
  return Object.entries(given).every(isKnown) ? { ...CLASSES[name], ...given } : undefined;
}

function warmupOf(part: unknown, milestone: number | undefined): Pick<Schedule, 'warmup_steps' | 'warmup_start'> | undefined {
  const line = argumentsOf(part, 'LinearLR');
  if (line?.end_factor !== 1) return undefined;
  const steps = milestone ?? line.total_iters;
  if (line.total_iters === steps) return { warmup_steps: steps, warmup_start: line.start_factor };
  // From 1/W to 1 in W − 1 steps is (step + 1)/W.
  const isOurs = line.total_iters === steps - 1 && Math.abs(line.start_factor * steps - 1) < 1e-9;
  return isOurs ? { warmup_steps: steps, warmup_start: null } : undefined;
}

function scheduleOf(given: unknown, lr: number, steps: number): Schedule | undefined {
  const entries = [given ?? []].flat();
  const parts = entries.filter((entry) => get(entry, 'milestones') === undefined);
  const milestones = entries.flatMap((entry): unknown => get(entry, 'milestones') ?? []);
  const [milestone] = milestones;
  if (parts.length === 0) return milestones.length === 0 ? { plugin: 'constant', warmup_steps: 0 } : undefined;
  if (parts.length > 2 || milestones.length !== parts.length - 1) return undefined;
  if (milestone !== undefined && typeof milestone !== 'number') return undefined;

  const rise = warmupOf(parts[0], milestone);
  if (parts.length === 1 && rise) return { plugin: 'constant', ...rise };
  const warmup = parts.length === 1 ? { warmup_steps: 0 } : rise;
  if (!warmup) return undefined;
  if (argumentsOf(parts.at(-1), 'ConstantLR')?.factor === 1) return { plugin: 'constant', ...warmup };
  const cosine = argumentsOf(parts.at(-1), 'CosineAnnealingLR');
  const rest = steps - (milestone ?? 0);
  // Past T_max, torch's cosine rises again.
  if (!cosine || cosine.T_max < Math.max(1, Number.isFinite(rest) ? rest - 1 : 1)) return undefined;
  return { plugin: 'cosine', ...warmup, min_factor: shareOf(cosine.eta_min, lr), decay_steps: cosine.T_max === rest ? null : cosine.T_max };
}

/** `policy.scheduler`: one of torch's schedulers, or a SequentialLR of them with its milestones. It steps once a rollout. */
export function readScheduler(theirs: Foreign, steps: number | null): Settings {
  const schedule = scheduleOf(theirs.value('policy.scheduler'), theirs.number('policy.optimizer.kwargs.lr'), steps ?? Infinity);
  const what = 'a schedule other than a linear warm-up and then a constant or one cosine decay';
  return schedule ? readSchedule(schedule) : theirs.refuse('policy.scheduler', what, 'null');
}

export function writeScheduler({ scheduler, optimizer, grpo }: RecipeConfig): Settings {
  if (scheduler.plugin !== 'constant' && scheduler.plugin !== 'cosine') return { 'policy.scheduler': [FLAT, { milestones: [] }] };
  const { warmup_steps: warmup, warmup_start: start, min_factor, decay_steps } = scheduler as unknown as CosineSchedulerOptions;
  const kwargs = { T_max: decay_steps ?? Math.max(1, grpo.max_num_steps - warmup), eta_min: min_factor * Number(optimizer.lr) };
  const rest = scheduler.plugin === 'cosine' ? { name: `${TORCH}.CosineAnnealingLR`, kwargs } : FLAT;
  if (warmup === 0) return { 'policy.scheduler': [rest, { milestones: [] }] };
  // torch refuses a start_factor of 0, and divides by total_iters.
  const rise = start === null ? ramp(1 / warmup, Math.max(1, warmup - 1)) : ramp(start || 1e-8, warmup);
  return { 'policy.scheduler': [rise, rest, { milestones: [warmup] }] };
}
