// The vision tower as a graph of its own, whose output waits on the device for the language model's pass.
// A frozen tower's output never changes, so it is also kept on the host, and each distinct image is encoded once.
import { createHash } from 'node:crypto';
import { totalmem } from 'node:os';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import { BoundedCache } from '../../base/memo.js';
import type { Backend } from '../../tensor/backend/backend.js';
import { byteCount, BYTES, bytesOf, floats, integers, tensorIn, type Feeds, type TensorData } from '../../tensor/data.js';
import { dependencies, sizesUnder } from '../../tensor/graph.js';
import { cast, gradients, input, type Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';
import { pixelsOf } from '../images/patches.js';
import type { MemoryOptions, Vision } from '../layers/architecture.js';
import type { Parameter, Parameters } from './parameters.js';
import { Program } from './program.js';
import { sumBindings, traceSums } from './weights.js';

/** What frozen towers have made of images: for each, a tensor for each of the tower's outputs. */
export type EncodedImages = BoundedCache<readonly TensorData[]>;

/** The share of the host's memory that they may take. Beyond it, those that were used longest ago are dropped. */
const MEMORY_SHARE = 0.1;

export function encodedImages(): EncodedImages {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return new BoundedCache(MEMORY_SHARE * memory, (_, tensors) => sumBy(tensors, byteCount));
}

/** `model` names the tower's weights. */
export interface ImageMemory {
  readonly images: EncodedImages;
  readonly model: string;
}

/** The tower's feeds, with the images' files decoded off this thread. */
export async function pixelFeeds(vision: Vision, images: readonly Patches[]): Promise<Feeds> {
  const withPixels: Patches[] = [];
  for (const image of images)
    withPixels.push({ hash: image.hash, rows: image.rows, columns: image.columns, pixels: await pixelsOf(image) });
  return vision.feeds(withPixels);
}

export const featureGradientName = (output: number): string => `image:gradient.${output}`;

export class ImageEncoder {
  /** The tower's weights that train. */
  readonly trained: readonly Parameter[];
  readonly isFrozen: boolean;
  /** The tower's outputs, as inputs of the language model's graphs. */
  readonly features: readonly Tensor[];
  readonly program: Program;
  /** For one image: from the gradient of the features to that of `trained`. */
  readonly backward: Program;
  private readonly names: readonly string[];
  /** The rows of the tower's outputs for these feeds. */
  private readonly paddedRows: (feeds: Feeds) => number;
  private towerKey?: string;
  /** The images whose features are on the device, in the order of their rows. */
  private held?: readonly Patches[];

  constructor(
    private readonly vision: Vision,
    parameters: Parameters,
    private readonly backend: Backend,
    memory: MemoryOptions,
    private readonly imageMemory: ImageMemory = { images: encodedImages(), model: '' },
  ) {
    const outputs = vision.features(parameters, { chunks: memory.chunks, fusedAttention: memory.fusedAttention });
    const read = new Set(dependencies(outputs));
    this.trained = parameters.trainable.filter(({ tensor }) => read.has(tensor));
    this.isFrozen = this.trained.length === 0;
    this.names = outputs.map((_, at) => `image:features.${at}`);
    const dtype = parameters.cacheType;
    this.features = outputs.map((output, at) => input(this.names[at]!, ['image_rows', output.size(-1)], dtype));
    const named = Object.fromEntries(outputs.map((output, at) => [this.names[at]!, cast(output, dtype)]));
    this.program = new Program(backend, () => named, parameters.compileOptions);

    const [length, inputs] = [outputs[0]!.shape[0]!, [...read].filter(({ op }) => op === 'Input')];
    this.paddedRows = (feeds) => sizesUnder(inputs, feeds)(length);
    const traceBackward = (): Record<string, Tensor> => {
      const [rows, isReal] = [input('image:rows', [length], 'int32'), input('image:real', [length, 1])];
      const terms = vision.features(parameters, { ...memory, halfInputs: parameters.precision.half }).map((output, at) => {
        const gradient = input(featureGradientName(at), this.features[at]!.shape).gather(rows);
        return output.mul(gradient.mul(isReal)).sum();
      });
      const found = gradients(terms.reduce((sum, term) => sum.add(term)), this.trained.map(({ tensor }) => tensor));
      return traceSums(this.trained, found, parameters.gradientType);
    };
    this.backward = new Program(backend, traceBackward, parameters.compileOptions);
  }

  /** Takes the features' gradient, which a pass has left on the device, through the tower. `images` are that pass's. */
  async backpropagate(images: readonly Patches[]): Promise<void> {
    let start = 0;
    for (const image of this.held!) {
      const [first, count] = [start, this.rowCount(image)];
      start += count;
      if (!images.some(({ hash }) => hash === image.hash)) continue;
      const feeds = await pixelFeeds(this.vision, [image]);
      const all = range(this.paddedRows(feeds));
      const own = {
        'image:rows': integers(all.map((row) => first + Math.min(row, count - 1))),
        'image:real': floats(all.map((row) => Number(row < count)), [all.length, 1]),
      };
      await this.backward.run({ feeds: { ...feeds, ...own }, inPlace: sumBindings(this.trained) });
    }
    await this.backend.free(this.names.map((_, at) => featureGradientName(at)));
  }

  /** Puts the features of these images on the device. Gives all the images that are there, in the order of their rows. */
  async place(images: readonly Patches[]): Promise<readonly Patches[]> {
    const { held, names } = this;
    if (held && images.every(({ hash }) => held.some((image) => image.hash === hash))) return held;
    this.held = undefined;
    if (this.isFrozen) {
      const encoded: (readonly TensorData[])[] = [];
      for (const image of images) encoded.push(await this.encoded(image));
      await this.backend.put(Object.fromEntries(names.map((name, at) => [name, this.joined(at, encoded.map((tensors) => tensors[at]!))])));
    } else {
      // An earlier policy's frozen tower may have left features of another size under these names.
      await this.backend.free(names);
      await this.program.run({ feeds: await pixelFeeds(this.vision, images), keep: Object.fromEntries(names.map((name) => [name, name])) });
    }
    return (this.held = images);
  }

  /** Frees the device's features. Those of a tower that trains are wrong once its weights change. */
  async release(): Promise<void> {
    if (!this.held) return;
    this.held = undefined;
    await this.backend.free(this.names);
  }

  /** By itself, so that its numbers do not depend on which other images were new. */
  private async encoded(image: Patches): Promise<readonly TensorData[]> {
    const { images, model } = this.imageMemory;
    this.towerKey ??= createHash('sha256').update(`${model} ${this.backend.device} `).update(this.program.emit()).digest('hex');
    const key = `${this.towerKey} ${image.hash} ${image.rows} ${image.columns}`;
    let tensors = images.peek(key);
    if (!tensors) {
      const outputs = await this.program.run({ feeds: await pixelFeeds(this.vision, [image]), fetch: this.names });
      const rows = this.rowCount(image);
      // Without the padding.
      tensors = this.names.map((name) => outputs[name]!).map(({ shape: [, width], dtype, data }) => ({
        shape: [rows, width!],
        dtype,
        data: data.slice(0, rows * width!),
      }));
    }
    return images.get(key, () => tensors);
  }

  private rowCount({ rows, columns }: Patches): number {
    return (rows * columns) / this.vision.merge ** 2;
  }

  /** A graph has no optional inputs, so a pass without images gets a row that no token reads. */
  private joined(output: number, parts: readonly TensorData[]): TensorData {
    if (parts.length === 1) return parts[0]!;
    const { dtype } = this.features[output]!;
    const [rows, width] = [Math.max(1, sumBy(parts, ({ shape }) => shape[0]!)), this.features[output]!.size(1)];
    const bytes = new Uint8Array(rows * width * BYTES[dtype]);
    parts.reduce((start, part) => (bytes.set(bytesOf(part), start), start + byteCount(part)), 0);
    return tensorIn(bytes.buffer, { shape: [rows, width], dtype });
  }
}
