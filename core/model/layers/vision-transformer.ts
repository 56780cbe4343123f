import { floats, integers, type Feeds } from '../../tensor/data.js';
import { gelu, input, layerNorm, type Tensor } from '../../tensor/index.js';
import type { Dim } from '../../tensor/shape.js';
import type { Patches } from '../chat/messages.js';
import type { MemoryOptions, Vision, Weights } from './architecture.js';
import { asLayer, asMlp } from './memory-options.js';
import type { ModelSettings } from './model-settings.js';
import { patchPositions, PatchRow, VISION_PREFIX as PREFIX, type Cell, type PixelScale } from './patch-row.js';

const EPSILON = 1e-6;

function norm(weights: Weights, name: string, x: Tensor): Tensor {
  const shape = [x.size(-1)];
  return layerNorm(x, weights.get(`${name}.weight`, shape, 'ones'), weights.get(`${name}.bias`, shape, 'zeros'), EPSILON);
}

function mlp(weights: Weights, name: string, x: Tensor, [inner, outputs]: [number, number], approximate: 'none' | 'tanh'): Tensor {
  const hidden = gelu(weights.linear(`${name}.linear_fc1`, x, inner, { bias: true }), approximate);
  return weights.linear(`${name}.linear_fc2`, hidden, outputs, { bias: true });
}

/** Bilinear interpolation, corners aligned: for each patch, four rows of a `side` × `side` table and their shares. */
function positionTaps(cells: readonly Cell[], rows: number, columns: number, side: number): { row: number; share: number }[][] {
  const along = (index: number, count: number): [at: number, share: number][] => {
    const exact = count > 1 ? (index * (side - 1)) / (count - 1) : 0;
    const below = Math.floor(exact);
    return [
      [below, 1 - (exact - below)],
      [Math.min(below + 1, side - 1), exact - below],
    ];
  };
  return cells.map(([row, column]) =>
    along(row, rows).flatMap(([y, down]) => along(column, columns).map(([x, across]) => ({ row: y * side + x, share: down * across }))),
  );
}

/** A vision transformer for still images of any size, with rotary and interpolated positions, as in Qwen3-VL. */
export class VisionTransformer implements Vision {
  readonly merge: number;
  readonly patchSize: number;
  private readonly row: PatchRow;
  private readonly tableRows: number;

  /** `deepStack` lists the layers whose outputs the language model's first layers also get. */
  constructor(
    private readonly settings: ModelSettings,
    scale: PixelScale,
    private readonly deepStack: readonly number[] = [],
  ) {
    if (settings.get('hidden_act', 'gelu_pytorch_tanh') !== 'gelu_pytorch_tanh') settings.unsupported('hidden_act');
    this.row = new PatchRow(settings, scale, 16);
    ({ merge: this.merge, patchSize: this.patchSize } = this.row);
    this.tableRows = settings.get('num_position_embeddings', 2304);
  }

  /** The tower's output, then its deep-stack features. */
  features(weights: Weights, memory: MemoryOptions): Tensor[] {
    const { settings, deepStack: taps, row: { width } } = this;
    const { attention, embedded, forPatches, forTokens, attend } = this.row.trace(weights, memory);

    const deep: Tensor[] = [];
    let hidden = embedded.add(weights.get(`${PREFIX}.patch_embed.proj.bias`, [width], 'zeros'));
    hidden = hidden.add(this.embedPositions(weights, attention.length));
    for (let layer = 0; layer < settings.get('depth'); layer++) {
      const name = `${PREFIX}.blocks.${layer}`;
      hidden = asLayer(memory, hidden, (before) => {
        const mixed = before.add(attend(`${name}.attn`, norm(weights, `${name}.norm1`, before), attention));
        const sizes: [number, number] = [settings.get('intermediate_size'), width];
        const body = (own: Weights, x: Tensor): Tensor => mlp(own, `${name}.mlp`, norm(own, `${name}.norm2`, x), sizes, 'tanh');
        return mixed.add(asMlp(memory, forPatches, mixed, body));
      });
      if (taps.includes(layer)) deep.push(this.merged(forTokens, `deepstack_merger_list.${taps.indexOf(layer)}`, hidden, 'after'));
    }
    return [this.merged(forTokens, 'merger', hidden, 'before'), ...deep];
  }

  /** The learned table is interpolated once for each size of image, and then looked up for each patch. */
  private embedPositions(weights: Weights, length: Dim): Tensor {
    const { width } = this.row;
    const rows = input('image:corners', [4, 'places'], 'int32').reshape([-1]);
    const corners = weights.embed(`${PREFIX}.pos_embed`, rows, [this.tableRows, width]).reshape([4, -1, width]);
    const places = corners.mul(input('image:shares', [4, 'places', 1])).sum([0]);
    return places.gather(input('image:places', [length], 'int32'));
  }

  /** `normalise`: before the patches of a token are joined, or after. */
  private merged(weights: Weights, merger: string, patches: Tensor, normalise: 'before' | 'after'): Tensor {
    const name = `${PREFIX}.${merger}`;
    const joined = this.row.width * this.merge ** 2;
    const normed = norm(weights, `${name}.norm`, normalise === 'after' ? patches.reshape([-1, joined]) : patches);
    return mlp(weights, name, normed.reshape([-1, joined]), [joined, this.settings.get('out_hidden_size')], 'none');
  }

  feeds(given: readonly Patches[]): Feeds {
    const images = this.row.atLeastOne(given);
    const { feeds, length } = this.row.feeds(images);
    const places = new Int32Array(length);
    const firstTaps = new Map<string, number>();
    const taps: ReturnType<typeof positionTaps> = [];
    let patch = 0;
    for (const { rows, columns } of images) {
      const size = `${rows}×${columns}`;
      if (!firstTaps.has(size)) {
        firstTaps.set(size, taps.length);
        const side = Math.floor(Math.sqrt(this.tableRows));
        for (const tap of positionTaps(patchPositions(rows, columns, this.merge), rows, columns, side)) taps.push(tap);
      }
      const first = firstTaps.get(size)!;
      for (let index = 0; index < rows * columns; index++) places[patch++] = first + index;
    }

    const byCorner = (part: 'row' | 'share'): number[] => [0, 1, 2, 3].flatMap((corner) => taps.map((tap) => tap[corner]![part]));
    return {
      ...feeds,
      'image:places': integers(places),
      'image:corners': integers(byCorner('row'), [4, taps.length]),
      'image:shares': floats(byCorner('share'), [4, taps.length, 1]),
    };
  }
}
