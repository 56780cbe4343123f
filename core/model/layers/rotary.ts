// Rotary position embeddings: the frequencies that config.json calls for, with their scaling for long contexts, and the rotation.
import clamp from 'lodash/clamp.js';
import { concat, constant, rotate, type Tensor } from '../../tensor/index.js';
import type { ModelSettings } from './model-settings.js';

/** θ^(−i/count) for i below `count`, rounded at each step as transformers' float32 is. */
export function frequencies(theta: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => Math.fround(1 / Math.fround(theta ** Math.fround(i / count))));
}

/** transformers 5 writes `rope_parameters`; earlier versions write `rope_theta` and `rope_scaling`. */
export function ropeSettings(settings: ModelSettings): ModelSettings {
  return settings.section(settings.has('rope_scaling') ? 'rope_scaling' : 'rope_parameters');
}

export interface Rope {
  readonly frequencies: readonly number[];
  /** Of the cosines and sines, and so of queries and keys. */
  readonly scale: number;
  readonly contextLength: number;
}

/** YaRN (Peng et al., 2023), as transformers computes it. Slow waves are slowed by `factor`, along a ramp over their indices. */
function yarn(rope: ModelSettings, plain: Rope, theta: number, original: number): Rope {
  const count = plain.frequencies.length;
  const factor = rope.get('factor', plain.contextLength / original);
  const indexTurning = (turns: number): number => (count * Math.log(original / (2 * Math.PI * turns))) / Math.log(theta);
  const [fast, slow] = [indexTurning(rope.get('beta_fast', 0) || 32), indexTurning(rope.get('beta_slow', 0) || 1)];
  const truncate = rope.get('truncate', true);
  const [low, high] = [Math.max(truncate ? Math.floor(fast) : fast, 0), Math.min(truncate ? Math.ceil(slow) : slow, 2 * count - 1)];
  const scaleFor = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(1, factor));
  const [mscale, all] = [rope.get('mscale', 0), rope.get('mscale_all_dim', 0)];
  return {
    frequencies: plain.frequencies.map((frequency, index) => {
      const slowed = clamp((index - low) / (high - low || 0.001), 0, 1);
      return frequency * (1 - slowed + slowed / factor);
    }),
    scale: rope.get('attention_factor', mscale && all ? scaleFor(mscale) / scaleFor(all) : scaleFor(1)),
    // Qwen's model cards add YaRN and leave max_position_embeddings as it was.
    contextLength: Math.max(plain.contextLength, Math.floor(original * factor)),
  };
}

export interface RopeDefaults {
  readonly ropeTheta: number;
  readonly contextLength: number;
  /** The share of each head that is rotated. Without it, the architecture has no `partial_rotary_factor` but 1. */
  readonly rotaryShare?: number;
}

export function textRope(settings: ModelSettings, headSize: number, defaults: RopeDefaults): Rope {
  const rope = ropeSettings(settings);
  const key = 'partial_rotary_factor';
  for (const section of defaults.rotaryShare ? [] : [settings, rope]) if (section.get(key, 1) !== 1) section.unsupported(key);
  const rotated = Math.floor(headSize * rope.get(key, settings.get(key, defaults.rotaryShare ?? 1)));
  if (rotated < headSize ? rotated < 2 || rotated % 2 !== 0 : rotated > headSize) (rope.has(key) ? rope : settings).unsupported(key);
  const theta = rope.get('rope_theta', settings.get('rope_theta', defaults.ropeTheta));
  const contextLength = settings.get('max_position_embeddings', defaults.contextLength);
  const plain = { frequencies: frequencies(theta, rotated / 2), scale: 1, contextLength };

  const typeKey = rope.has('rope_type') ? 'rope_type' : 'type';
  const type = rope.get(typeKey, 'default');
  // `mrope` is Qwen2.5-VL's name for the default, with three positions.
  if (type === 'default' || type === 'mrope') return plain;
  if (type === 'linear') return { ...plain, frequencies: plain.frequencies.map((frequency) => frequency / rope.get('factor')) };
  const original = settings.get('original_max_position_embeddings', rope.get('original_max_position_embeddings', contextLength));
  if (type === 'yarn') return yarn(rope, plain, theta, original);
  if (type !== 'llama3') return rope.unsupported(typeKey);

  // Waves that turn few times within the original context are slowed by `factor`, fast ones are kept, and those between are mixed.
  const [low, high] = [rope.get('low_freq_factor'), rope.get('high_freq_factor')];
  const mixed = plain.frequencies.map((frequency) => {
    const turns = (original * frequency) / (2 * Math.PI);
    const kept = clamp((turns - low) / (high - low), 0, 1);
    return frequency * (kept + (1 - kept) / rope.get('factor'));
  });
  return { ...plain, frequencies: mixed };
}

/** Rotary positions. positions: [tokens, axes]; frequency i follows the axis `axisOf(i)`. */
export function rotary(positions: Tensor, rates: readonly number[], axisOf: (index: number) => number, scale = 1): (x: Tensor) => Tensor {
  // Not a matrix product: CUDA's rounds its factors to TF32's 11 bits, which at position 3,000 moves an angle by a radian.
  const angles = positions.gather(constant(rates.map((_, index) => axisOf(index))).toIndex(), 1).mul(constant(rates));
  const scaled = (wave: Tensor): Tensor => (scale === 1 ? wave : wave.mul(scale));
  const [cos, sin] = [scaled(angles.cos()), scaled(angles.sin())];
  return (x) => rotate(x, cos, sin);
}

/** Applies `turn` to the first `rotated` entries of each head. x: [tokens, heads × size]. */
export function partlyRotated(x: Tensor, size: number, rotated: number, turn: (x: Tensor) => Tensor): Tensor {
  if (rotated === size) return turn(x);
  const heads = x.reshape([-1, size]);
  const turned = turn(heads.slice(1, 0, rotated).reshape([x.shape[0]!, -1])).reshape([-1, rotated]);
  return concat(turned, heads.slice(1, rotated, size - rotated), 1).reshape(x.shape);
}

/** Time, row and column take turns until rows and columns have had their share of the frequencies; time has the rest. */
export function interleavedAxes(settings: ModelSettings, defaultSections: readonly number[]): (frequency: number) => number {
  const sections = ropeSettings(settings).get('mrope_section', defaultSections);
  return (frequency) => (frequency < 3 * sections[frequency % 3]! ? frequency % 3 : 0);
}
