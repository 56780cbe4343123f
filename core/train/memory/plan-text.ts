// The memory plan in words: what a stage takes and how it will run, or why it does not fit and what would.
import type { RecipeConfig } from '../../../schemas/options.js';
import { sizeText } from '../../base/format.js';
import type { Capacity } from '../../tensor/backend/backend.js';
import { DEVICE_NAMES } from '../../tensor/backend/devices.js';
import type { Bytes } from './estimate.js';
import type { Fit } from './fit.js';

export interface Remedy {
  readonly overrides: readonly string[];
  readonly bytes: Bytes;
}

function needs({ host, gpu }: Bytes, { device, workers }: Capacity): string {
  return device === 'cpu' ? sizeText(host) : `${sizeText(gpu)} on ${workers > 1 ? 'each' : 'the'} GPU and ${sizeText(host)} on the host`;
}

function there({ device, host, gpu }: Capacity): string {
  if (device === 'cpu') return sizeText(host);
  return `${gpu === undefined ? 'an unknown amount (set backend.gpu_memory_gb)' : sizeText(gpu)} and ${sizeText(host)}`;
}

function basis({ workload: { tokens, images }, estimate }: Fit, { max_total_sequence_length: stated }: RecipeConfig['policy']): string {
  const { weights, state, trains, setup } = estimate;
  const unit = images.areTiles ? 'image tile' : 'screenshot';
  const screenshots = images.count === 0 ? '' : ` with ${images.count} ${unit}${images.count > 1 ? 's' : ''}`;
  const assumed = stated === null && tokens < setup.architecture.contextLength ? ' (assumed: set policy.max_total_sequence_length)' : '';
  const trained = trains ? `, gradient and optimizer ${sizeText(state)}${setup.capacity.workers > 1 ? ' a worker' : ''}` : '';
  const teacher = setup.teacher ? `; the teacher, ${setup.teacher.name}, takes ${needs(setup.teacher.bytes, setup.capacity)}` : '';
  const longest = `the longest sample has ${tokens.toLocaleString('en-US')} tokens${screenshots}${assumed}`;
  return `weights ${sizeText(weights)}${trained}${teacher}; ${longest}`;
}

export function fitText(fit: Fit, policy: RecipeConfig['policy']): string {
  const { trains, setup: { capacity, memory, precision } } = fit.estimate;
  const isUnmet = !['auto', 'float32', precision.half].includes(policy.precision);
  const ways = [
    trains && `micro-batches of ${fit.samples}`,
    fit.rows > 0 && `${fit.rows} decoded at a time`,
    memory.chunks && 'in chunks',
    memory.recompute && `recomputing layers${memory.nested ? ' in groups' : ''}`,
    precision.half && `in ${precision.half}`,
    memory.fusedAttention && 'with fused attention',
    isUnmet && `in float32, since ${DEVICE_NAMES[capacity.device]} has no ${policy.precision} products here`,
  ];
  // Of an assumed length, the figure for full batches would only be the share of the machine that they may grow into.
  const full = policy.max_total_sequence_length === null ? '' : `; up to ${needs(fit.bytes, capacity)} if they share no prefix`;
  return [
    `memory: one sample at a time takes ${needs(fit.least, capacity)}, of ${there(capacity)}; batches are cut to fit`,
    basis(fit, policy),
    `with that length: ${ways.filter(Boolean).join(', ')}${full}`,
  ].join('\n  ');
}

export function refusalText(fit: Fit, policy: RecipeConfig['policy'], model: string, remedies: readonly Remedy[]): string {
  const { capacity } = fit.estimate.setup;
  const keys = capacity.device === 'cpu' ? 'backend.memory_gb' : 'backend.gpu_memory_gb or backend.memory_gb';
  const names = fit.estimate.setup.teacher ? 'objective.teacher or policy.model_name' : 'policy.model_name';
  return [
    `${model} does not fit in memory: one sample at a time needs ${needs(fit.least, capacity)}, and there is ${there(capacity)}`,
    basis(fit, policy),
    ...(capacity.device === 'cpu' ? [`no GPU is in use (${capacity.remark ?? 'docs/scaling/gpu.md says what one needs'})`] : []),
    remedies.length > 0 ? 'each of these would fit:' : `no setting makes it fit: set ${names} to a smaller model`,
    ...remedies.map(({ overrides, bytes }) => `  ${overrides.join(' ')}  (${needs(bytes, capacity)})`),
    `if there is more memory than was found, set ${keys}`,
  ].join('\n  ');
}
