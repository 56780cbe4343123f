// Chooses how a stage runs, so that it fits the machine. It reads the model's small files, and none of its weights.
import type { RecipeConfig } from '../../../schemas/options.js';
import { InputError } from '../../base/errors.js';
import { weightsIn, type ModelFiles } from '../../model/hub/model-files.js';
import { loadImageProcessor } from '../../model/images/processors.js';
import type { MemoryOptions } from '../../model/layers/architecture.js';
import { CHUNKS } from '../../model/layers/memory-options.js';
import { continuedAdapter } from '../../model/policy/checkpoint.js';
import { mostLogitRows } from '../../model/policy/forward-backward.js';
import { interleavesIn } from '../../model/policy/local.js';
import type { Precision } from '../../model/policy/parameters.js';
import type { Limits } from '../../model/policy/policy.js';
import { withStoredHead } from '../../model/policy/tied-head.js';
import type { Use } from '../../model/policy/weights.js';
import type { BuiltSlots } from '../../plugin/define.js';
import type { Capacity } from '../../tensor/backend/backend.js';
import { canFuseAttention } from '../../tensor/fused-attention.js';
import { Estimate, type Bytes, type Setup } from './estimate.js';
import { fitOf, type Demand, type Fit } from './fit.js';
import { fitText, refusalText, type Remedy } from './plan-text.js';
import { planTeacher, type TeacherParts, type TeacherPlan } from './teacher.js';
import { Layouts, longestSample, type Screenshots, type Workload } from './workload.js';

export type PlanSlots = Pick<BuiltSlots, 'model' | 'backend' | 'lora' | 'optimizer' | 'objective'> & {
  readonly agent: Pick<BuiltSlots['agent'], 'observes' | 'maxScreenshots'>;
};

export interface MemoryPlan {
  readonly fits: boolean;
  /** What it needs and how it will run; or why it cannot, and the overrides that would fit. */
  readonly text: string;
  /** Why the device does not work here. The plan is then for the memory that the settings state. */
  readonly fault?: string;
  readonly bytes: Bytes;
  readonly use: Use;
  readonly precision: Precision;
  readonly memory: MemoryOptions;
  readonly limits: Limits;
  readonly teacher?: TeacherPlan;
}

type Policy = RecipeConfig['policy'];

interface Departure {
  readonly overrides: readonly string[];
  readonly policy: Policy;
  readonly adapter: Setup['adapter'];
}

/** A phone's. */
const SCREENSHOT = { width: 1080, height: 2400 };
/** A leaner way is slower, so it is taken only when a pass has no room for so many of the longest samples. */
const ROOMY = { stated: 2, assumed: 1 };
/** In tokens. Attention over a larger image takes gigabytes at once. */
const LARGE_IMAGE = 1024;
const MOST_REMEDIES = 4;

/** Fastest first. */
function allowedMemoryOptions(policy: Policy, { capacity, architecture }: Omit<Setup, 'memory'>, trains: boolean): MemoryOptions[] {
  const { chunking, activation_checkpointing: recompute } = policy;
  const fusedAttention =
    capacity.fusedAttention && precisionOf(policy, capacity).half === 'bfloat16' && canFuseAttention(architecture.heads.size);
  const choices = (setting: 'auto' | boolean): boolean[] => (setting === 'auto' ? [false, true] : [setting]);
  const all = choices(trains && recompute).flatMap((again) => choices(chunking).map((chunked) => ({ again, chunked })));
  const useful = all.filter(({ again, chunked }) => chunked || !again || chunking === false || recompute === true);
  const ways = useful.map(({ again, chunked }) => ({ recompute: again, chunks: chunked ? CHUNKS : undefined, fusedAttention }));
  return ways.at(-1)!.recompute ? [...ways, { ...ways.at(-1), nested: true }] : ways;
}

/** The CPU has no products in a half type, and only CUDA has them in bfloat16. */
function precisionOf({ precision, gradient_precision, quantization }: Policy, { device, bfloat16 }: Capacity): Precision {
  const possible = { auto: bfloat16, bfloat16, float16: device !== 'cpu', float32: false };
  return {
    half: possible[precision] ? (precision === 'float16' ? 'float16' : 'bfloat16') : undefined,
    gradient: bfloat16 ? gradient_precision : undefined,
    quantization: quantization === 'none' ? undefined : quantization,
  };
}

async function screenshotGrid(files: ModelFiles, { model, agent }: PlanSlots, turns: number | null): Promise<Screenshots | undefined> {
  const { vision } = model.architecture;
  const processor = vision && agent.observes.includes('screenshot') ? await loadImageProcessor(files) : undefined;
  return processor && { ...processor.tokenGrids(SCREENSHOT), most: Math.min(agent.maxScreenshots ?? Infinity, turns ?? Infinity) };
}

/** Ever greater departures from the settings. Each includes those before it. */
function* departures(setup: Omit<Setup, 'memory'>, given: Policy, { smaller }: PlanSlots['lora']): Generator<Departure> {
  let [{ adapter }, policy] = [setup, given];
  const overrides = new Map<string, string>();
  const change = (key: keyof Policy, value: string): void => {
    policy = { ...policy, [key]: value };
    overrides.set(`policy.${key}`, value);
  };
  const now = (): Departure => ({ overrides: [...overrides].map((pair) => pair.join('=')), policy, adapter });
  for (const key of ['chunking', 'activation_checkpointing'] as const) if (policy[key] === false) change(key, 'auto');
  yield now();
  const { device, bfloat16 } = setup.capacity;
  if (device !== 'cpu' && !setup.precision.half) {
    change('precision', bfloat16 ? 'bfloat16' : 'float16');
    yield now();
  }
  if (bfloat16 && !adapter && setup.use !== 'sampling' && policy.gradient_precision === 'float32') {
    change('gradient_precision', 'bfloat16');
    yield now();
  }
  if (policy.from_scratch) return;
  if (smaller) {
    ({ adapter } = smaller);
    overrides.set('lora', smaller.plugin);
    yield now();
  }
  if (!adapter) return;
  const forms = ['none', 'int8', 'int4'];
  for (const form of forms.slice(forms.indexOf(policy.quantization) + 1)) {
    change('quantization', form);
    yield now();
  }
}

export function fitting(plan: MemoryPlan): MemoryPlan {
  if (plan.fault) throw new InputError(plan.fault);
  if (!plan.fits) throw new InputError(plan.text);
  return plan;
}

export function useIn({ grpo }: RecipeConfig): Use {
  return grpo.max_num_steps > 0 ? 'training' : 'sampling';
}

/** What the check of a stage has built. */
interface CheckedStage {
  readonly stage: { readonly config: RecipeConfig };
  readonly slots: Partial<BuiltSlots>;
  readonly wiring: { readonly files?: ModelFiles };
  readonly teacher?: TeacherParts;
  agentWithoutEnv(): Promise<PlanSlots['agent'] | undefined>;
}

/** The plan of a stage whose config has no errors. Undefined if its model is served, or was not opened. */
export async function planChecked(check: CheckedStage): Promise<MemoryPlan | undefined> {
  const { stage: { config }, slots, wiring: { files } } = check;
  if (!files || !slots.model || slots.sampler?.served) return undefined;
  // Of an agent that cannot be built, the worst is assumed.
  const agent = (await check.agentWithoutEnv()) ?? { observes: ['screenshot'] };
  return planMemory(config, { ...(slots as BuiltSlots), agent }, files, useIn(config), check.teacher);
}

async function setupOf(config: RecipeConfig, slots: TeacherParts['slots'], files: ModelFiles, use: Use): Promise<Omit<Setup, 'memory'>> {
  const { policy } = config;
  const { model, backend, lora: { adapter }, optimizer, objective } = slots;
  // The plan downloads no weights, so it takes config.json's word for those that are not here.
  const shards = policy.from_scratch ? [] : await weightsIn(files.dir).catch(() => []);
  const { architecture } = withStoredHead({ files, architecture: model.architecture }, shards);
  const capacity = (await backend.capacity?.()) ?? { device: 'cpu', workers: 1, host: Infinity };
  const layout = continuedAdapter(adapter, model.architecture);
  const precision = precisionOf(policy, capacity);
  const [layouts, interleaves] = [new Layouts(architecture), interleavesIn(config, objective, use)];
  return { architecture, backend, objective, optimizer, adapter, layout, precision, capacity, use, layouts, interleaves };
}

/** A teacher runs in the leanest way that its settings allow. */
async function teacherPlan({ name, config, slots, files }: TeacherParts, workload: Workload): Promise<TeacherPlan> {
  const setup = await setupOf(config, slots, files, 'sampling');
  return planTeacher(name, { ...setup, memory: allowedMemoryOptions(config.policy, setup, false).at(-1)! }, workload);
}

export async function planMemory(
  config: RecipeConfig,
  slots: PlanSlots,
  files: ModelFiles,
  use: Use,
  teacherParts?: TeacherParts,
): Promise<MemoryPlan> {
  const trains = use !== 'sampling';
  const { policy, grpo } = config;
  const own = await setupOf(config, slots, files, use);
  const { architecture, objective, capacity, precision } = own;
  const screenshot = await screenshotGrid(files, slots, grpo.max_rollout_turns);
  const teacher = teacherParts && (await teacherPlan(teacherParts, longestSample(policy, architecture.contextLength, screenshot)));
  const setup = { ...own, teacher };

  const evaluates = !trains || grpo.val_at_start || grpo.val_at_end || grpo.val_period > 0;
  const rollouts = trains && objective.learnsFrom === 'rollouts' ? grpo.num_prompts_per_step * grpo.num_generations_per_prompt : 0;
  const demandOf = (settings: Policy): Demand => ({
    workload: longestSample(settings, architecture.contextLength, screenshot),
    samples: settings.train_micro_batch_size,
    rows: Math.ceil((evaluates ? Infinity : rollouts) / capacity.workers),
    batchSize: settings.generation_batch_size ?? undefined,
  });

  let fit: Fit | undefined;
  const demand = demandOf(policy);
  const { images, replyTokens } = demand.workload;
  const isLarge = images.down * images.across > LARGE_IMAGE || (trains && replyTokens > mostLogitRows(architecture));
  const roomy = Math.min(ROOMY[policy.max_total_sequence_length === null ? 'assumed' : 'stated'], policy.train_micro_batch_size);
  const settings = isLarge && policy.chunking === 'auto' ? { ...policy, chunking: true } : policy;
  for (const memory of allowedMemoryOptions(settings, setup, trains)) {
    fit = fitOf(new Estimate({ ...setup, memory }), demand);
    // Nesting costs a further pass, which only a want of room for one sample is worth.
    if (fit.hasRoom && (fit.samples >= roomy || memory.recompute)) break;
  }
  // Fused attention keeps its inputs and output in bfloat16 too, so attention in chunks can be a little leaner.
  const leanest = fit!.estimate.setup.memory;
  if (!fit!.fits && leanest.fusedAttention && leanest.chunks) {
    const unfused = fitOf(new Estimate({ ...setup, memory: { ...leanest, fusedAttention: false } }), demand);
    if (unfused.fits) fit = unfused;
  }
  const { fits, bytes, limits, estimate: { setup: { memory } } } = fit!;
  const plan = { fits, fault: capacity.fault, bytes, use, precision, memory, limits, teacher };
  if (fits) return { ...plan, text: fitText(fit!, policy) };

  const remedies: Remedy[] = [];
  for (const other of departures(setup, policy, slots.lora)) {
    const memory = allowedMemoryOptions(other.policy, setup, trains).at(-1)!;
    const estimate = new Estimate({ ...setup, adapter: other.adapter, precision: precisionOf(other.policy, capacity), memory });
    const tried = (length: number | null): Fit =>
      fitOf(estimate, { ...demandOf({ ...other.policy, max_total_sequence_length: length }), samples: 1 });
    const whole = tried(policy.max_total_sequence_length);
    if (whole.fits) {
      remedies.push({ overrides: other.overrides, bytes: whole.least });
      break;
    }
    // Half of the shortest length that is offered is left for the prompt.
    const shortest = 2 * Math.max(policy.generation.max_new_tokens, (policy.generation.val_max_new_tokens ?? 0) / 2 + 1);
    let shorter: Remedy | undefined;
    for (let length = 2 ** Math.ceil(Math.log2(shortest)); length < whole.workload.tokens; length *= 2) {
      const cut = tried(length);
      if (!cut.fits) break;
      shorter = { overrides: [...other.overrides, `policy.max_total_sequence_length=${length}`], bytes: cut.least };
    }
    if (shorter) remedies.push(shorter);
  }
  return { ...plan, text: refusalText(fit!, policy, files.name, remedies.slice(-MOST_REMEDIES)) };
}
