import range from 'lodash/range.js';
import type { Tensor } from 'recipe-rl';
import {
  asLayer, asMlp, BlockAttention, gatedMlp, gelu, input, integers, PatchRow, rmsNorm, VISION_PREFIX as PREFIX, type Feeds,
  type MemoryOptions, type ModelSettings, type Patches, type PixelScale, type Vision, type Weights,
} from 'recipe-rl/experimental';

const EPSILON = 1e-6;

function norm(weights: Weights, name: string, x: Tensor): Tensor {
  return rmsNorm(x, weights.get(`${name}.weight`, [x.size(-1)], 'ones'), EPSILON);
}

/** The tokens of each square of `side` × `side`. Those at the right and bottom edges are smaller. */
function windowsOf(down: number, across: number, side: number): number[][] {
  const spans = (length: number): number[][] => range(0, length, side).map((start) => range(start, Math.min(start + side, length)));
  const tokens = (rows: number[], columns: number[]): number[] => rows.flatMap((row) => columns.map((column) => row * across + column));
  return spans(down).flatMap((rows) => spans(across).map((columns) => tokens(rows, columns)));
}

/** Qwen2.5-VL's vision transformer, for still images. Most layers attend within windows, so the patches stand window by window. */
export class VisionTower implements Vision {
  readonly merge: number;
  readonly patchSize: number;
  private readonly row: PatchRow;
  /** In tokens. */
  private readonly windowSide: number;

  constructor(
    private readonly settings: ModelSettings,
    scale: PixelScale,
  ) {
    if (settings.get('hidden_act', 'silu') !== 'silu') settings.unsupported('hidden_act');
    this.row = new PatchRow(settings, scale, 14);
    ({ merge: this.merge, patchSize: this.patchSize } = this.row);
    this.windowSide = Math.floor(settings.get('window_size', 112) / this.merge / this.patchSize);
    if (this.windowSide < 1) settings.unsupported('window_size');
  }

  features(weights: Weights, memory: MemoryOptions): Tensor[] {
    const { settings } = this;
    const { attention, embedded, forPatches, forTokens, attend } = this.row.trace(weights, memory);
    const windowed = attention.withOtherKeys('window');
    const whole = settings.get('fullatt_block_indexes', [7, 15, 23, 31]);
    const inner = settings.get('intermediate_size');

    let hidden = embedded;
    for (let layer = 0; layer < settings.get('depth'); layer++) {
      const name = `${PREFIX}.blocks.${layer}`;
      const mlp = (own: Weights, x: Tensor): Tensor => gatedMlp(own, `${name}.mlp`, norm(own, `${name}.norm2`, x), inner, true);
      hidden = asLayer(memory, hidden, (before) => {
        const within = whole.includes(layer) ? attention : windowed;
        const mixed = before.add(attend(`${name}.attn`, norm(weights, `${name}.norm1`, before), within));
        return mixed.add(asMlp(memory, forPatches, mixed, mlp));
      });
    }

    const joined = norm(weights, `${PREFIX}.merger.ln_q`, hidden).reshape([-1, this.row.width * this.merge ** 2]);
    const widened = gelu(forTokens.linear(`${PREFIX}.merger.mlp.0`, joined, joined.size(-1), { bias: true }), 'none');
    const tokens = forTokens.linear(`${PREFIX}.merger.mlp.2`, widened, settings.get('out_hidden_size'), { bias: true });
    return [tokens.gather(input('image:places', ['image_tokens'], 'int32'))];
  }

  feeds(given: readonly Patches[]): Feeds {
    const { merge } = this;
    const images = this.row.atLeastOne(given);
    const windows = images.map(({ rows, columns }) => windowsOf(rows / merge, columns / merge, this.windowSide));
    const orders = windows.map((ofImage) => ofImage.flat());
    const { feeds, blockWidth } = this.row.feeds(images, orders);

    const places = new Int32Array(orders.flat().length);
    let start = 0;
    for (const order of orders) {
      order.forEach((token, place) => (places[start + token] = start + place));
      start += order.length;
    }
    const sizes = windows.flat().map((tokens) => tokens.length * merge ** 2);
    return { ...feeds, ...BlockAttention.groupFeeds('window', blockWidth, sizes), 'image:places': integers(places) };
  }
}
