import { constant, rotate, type Tensor } from '../tensor/index.js';
import type { ModelSettings } from './settings.js';

/** θ^(−i/count) for i below `count`, rounded at each step as transformers' float32 is. */
export function frequencies(theta: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => Math.fround(1 / Math.fround(theta ** Math.fround(i / count))));
}

/** transformers 5 writes `rope_parameters`; earlier versions write `rope_theta` and `rope_scaling`. */
export function ropeSettings(settings: ModelSettings): ModelSettings {
  return settings.section(settings.has('rope_scaling') ? 'rope_scaling' : 'rope_parameters');
}

export function textFrequencies(settings: ModelSettings, headSize: number, defaultTheta: number): number[] {
  const rope = ropeSettings(settings);
  const plain = frequencies(rope.get('rope_theta', settings.get('rope_theta', defaultTheta)), headSize / 2);
  for (const section of [settings, rope]) if (section.get('partial_rotary_factor', 1) !== 1) section.unsupported('partial_rotary_factor');

  const typeKey = rope.has('rope_type') ? 'rope_type' : 'type';
  const type = rope.get(typeKey, 'default');
  // `mrope` is Qwen2.5-VL's name for the default, with three positions.
  if (type === 'default' || type === 'mrope') return plain;
  if (type === 'linear') return plain.map((frequency) => frequency / rope.get('factor'));
  if (type !== 'llama3') return rope.unsupported(typeKey);

  // Waves that turn few times within the original context are slowed by `factor`, fast ones are kept, and those between are mixed.
  const [low, high] = [rope.get('low_freq_factor'), rope.get('high_freq_factor')];
  return plain.map((frequency) => {
    const turns = (rope.get('original_max_position_embeddings') * frequency) / (2 * Math.PI);
    const kept = Math.min(1, Math.max(0, (turns - low) / (high - low)));
    return frequency * (kept + (1 - kept) / rope.get('factor'));
  });
}

/** Rotary positions. positions: [tokens, axes]; frequency i follows the axis `axisOf(i)`. */
export function rotary(positions: Tensor, rates: readonly number[], axisOf: (index: number) => number): (x: Tensor) => Tensor {
  // Not a matrix product: CUDA's rounds its factors to TF32's 11 bits, which at position 3,000 moves an angle by a radian.
  const angles = positions.gather(constant(rates.map((_, index) => axisOf(index))).toIndex(), 1).mul(constant(rates));
  const [cos, sin] = [angles.cos(), angles.sin()];
  return (x) => rotate(x, cos, sin);
}
