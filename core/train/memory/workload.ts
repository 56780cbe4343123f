// The longest sample that a stage may meet, made up from its settings.
import mapValues from 'lodash/mapValues.js';
import memoize from 'lodash/memoize.js';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import type { Patches } from '../../model/chat/messages.js';
import type { Architecture } from '../../model/layers/architecture.js';
import { imagesOf, layOutPrompts } from '../../model/policy/batch-layout.js';
import { passes } from '../../model/policy/decoding.js';
import { layOutReplies } from '../../model/policy/forward-backward.js';
import type { Sequence } from '../../model/policy/policy.js';
import { PrefixTree } from '../../model/policy/prefix-tree.js';
import type { Feeds } from '../../tensor/data.js';
import type { Shapes } from '../../tensor/graph.js';
import { tokenBudget } from '../generation.js';

/** Without `policy.max_total_sequence_length`, a prompt is taken to have this much text, and one screenshot. */
const ASSUMED_TEXT = 1024;

export interface Workload {
  /** Of a prompt and its reply. */
  readonly tokens: number;
  readonly replyTokens: number;
  /** Each `down` × `across` tokens. `areTiles`: a screenshot is several of them. */
  readonly images: { readonly count: number; readonly down: number; readonly across: number; readonly areTiles?: boolean };
}

/** The `count` grids of tokens that the model makes of one, and the `most` screenshots that a prompt has. */
export interface Screenshots {
  readonly count: number;
  readonly down: number;
  readonly across: number;
  readonly most: number;
}

/** A stated length is filled with screenshots, as far as the agent shows any. */
export function longestSample(
  { max_total_sequence_length: stated, generation }: RecipeConfig['policy'],
  contextLength: number,
  screenshot?: Screenshots,
): Workload {
  const area = screenshot ? screenshot.count * screenshot.down * screenshot.across : 0;
  const length = stated ?? ASSUMED_TEXT + area + generation.max_new_tokens;
  const { total: tokens, replyRoom } = tokenBudget(length, contextLength, generation.max_new_tokens);
  const replyTokens = Math.min(generation.max_new_tokens, tokens - 1);
  const room = tokens - replyRoom - 1;
  if (!screenshot || room < 1) return { tokens, replyTokens, images: { count: 0, down: 0, across: 0 } };
  const across = Math.min(screenshot.across, room);
  const down = Math.min(screenshot.down, Math.floor(room / across));
  const count = Math.min(screenshot.count * (stated === null ? 1 : screenshot.most), Math.floor(room / (down * across)));
  return { tokens, replyTokens, images: { count, down, across, areTiles: screenshot.count > 1 } };
}

/** Samples that share nothing. */
function madeUp({ vision, vocabularySize }: Architecture, { tokens, replyTokens, images }: Workload, count: number): Sequence[] {
  const { merge = 0, patchSize = 0 } = vision ?? {};
  const [rows, columns, length] = [images.down * merge, images.across * merge, images.down * images.across];
  const pixels = new Uint8Array(rows * columns * 3 * patchSize ** 2);
  const promptTokens = Math.max(tokens - replyTokens, 1 + images.count * length);
  return range(count).map((sample) => {
    const patches = (image: number): Patches => ({ hash: `${sample} ${image}`, rows, columns, pixels });
    return {
      prompt: {
        tokens: new Array<number>(promptTokens).fill(sample % vocabularySize),
        images: range(images.count, 0).map((left) => ({ start: promptTokens - left * length, length, patches: patches(left) })),
      },
      reply: new Array<number>(tokens - promptTokens).fill(0),
    };
  });
}

const shapesOf = (feeds: Feeds): Shapes => mapValues(feeds, ({ shape }) => ({ shape }));

/** Lays made-up samples out as the policy would. A long one takes a second, so each is done once. */
export class Layouts {
  constructor(private readonly architecture: Architecture) {}

  readonly training: (workload: Workload, count: number) => Shapes = memoize(
    (workload: Workload, count: number): Shapes => {
      const { images, feeds } = layOutReplies(this.architecture, madeUp(this.architecture, workload, count));
      return { ...shapesOf(feeds(images)), ...this.imageShapes(images) };
    },
    (...args) => JSON.stringify(args),
  );

  /** The largest passes over a prompt: its first, and its last. */
  readonly prompt: (workload: Workload, fusedAttention?: boolean) => Shapes[] = memoize((workload, fusedAttention): Shapes[] => {
    const { architecture } = this;
    const tree = new PrefixTree(architecture.vision);
    tree.add(madeUp(architecture, workload, 1)[0]!.prompt);
    const nodes = tree.nodes();
    nodes.forEach((node, slot) => (node.slot = slot));
    const all = [...passes(nodes, fusedAttention, architecture.recurrent)];
    return [all[0]!, ...all.slice(1).slice(-2)].map((pass) => ({
      ...shapesOf(layOutPrompts(architecture, pass, [], imagesOf(pass))),
      ...this.imageShapes(imagesOf(pass)),
    }));
  }, (...args) => JSON.stringify(args));

  /** The tower's inputs, and its outputs as the language model's. */
  private imageShapes(images: readonly Patches[]): Shapes {
    const { vision } = this.architecture;
    if (!vision) return {};
    const rows = sumBy(images, (image) => (image.rows * image.columns) / vision.merge ** 2);
    return { ...shapesOf(vision.feeds(images)), 'image:features.0': { shape: [rows] } };
  }
}
