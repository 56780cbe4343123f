// The vision tower as a graph of its own, whose output waits on the device for the language model's pass.
// A frozen tower's output never changes, so it is also kept on the host, and each distinct image is encoded once.
import { createHash } from 'node:crypto';
import { totalmem } from 'node:os';
import sumBy from 'lodash/sumBy.js';
import type { Backend } from '../backend/types.js';
import { BoundedCache } from '../chat/bounded-cache.js';
import type { Patches } from '../chat/types.js';
import type { Savings } from '../model/savings.js';
import type { Vision } from '../model/types.js';
import { byteCount, BYTES, bytesOf, tensorIn, type TensorData } from '../tensor/data.js';
import { dependencies } from '../tensor/graph.js';
import { cast, input, type Tensor } from '../tensor/index.js';
import type { Parameters } from './parameters.js';
import { Program } from './program.js';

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

export class ImageEncoder {
  readonly isFrozen: boolean;
  /** The tower's outputs, as inputs of the language model's graphs. */
  readonly features: readonly Tensor[];
  readonly program: Program;
  private readonly names: readonly string[];
  private towerKey?: string;
  /** The images whose features are on the device, in the order of their rows. */
  private held?: readonly Patches[];

  constructor(
    private readonly vision: Vision,
    parameters: Parameters,
    private readonly backend: Backend,
    { chunks }: Savings,
    private readonly memory: ImageMemory = { images: encodedImages(), model: '' },
  ) {
    const outputs = vision.features(parameters, { chunks });
    const read = new Set(dependencies(outputs));
    this.isFrozen = !parameters.trainable.some(({ tensor }) => read.has(tensor));
    this.names = outputs.map((_, at) => `image:features.${at}`);
    const dtype = parameters.cacheType;
    this.features = outputs.map((output, at) => input(this.names[at]!, ['image_rows', output.size(-1)], dtype));
    const named = Object.fromEntries(outputs.map((output, at) => [this.names[at]!, cast(output, dtype)]));
    this.program = new Program(backend, () => named, parameters.compileOptions);
  }

  /** Puts the features of these images on the device. Gives all the images that are there, in the order of their rows. */
  async hold(images: readonly Patches[]): Promise<readonly Patches[]> {
    const { held, names } = this;
    if (held && images.every(({ hash }) => held.some((image) => image.hash === hash))) return held;
    this.held = undefined;
    if (this.isFrozen) {
      const encoded: (readonly TensorData[])[] = [];
      for (const image of images) encoded.push(await this.encoded(image));
      await this.backend.put(Object.fromEntries(names.map((name, at) => [name, this.joined(at, encoded.map((tensors) => tensors[at]!))])));
    } else {
      await this.program.run({ feeds: this.vision.feeds(images), keep: Object.fromEntries(names.map((name) => [name, name])) });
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
    const { images, model } = this.memory;
    this.towerKey ??= createHash('sha256').update(`${model} ${this.backend.device} `).update(this.program.emit()).digest('hex');
    const key = `${this.towerKey} ${image.hash} ${image.rows} ${image.columns}`;
    let tensors = images.peek(key);
    if (!tensors) {
      const outputs = await this.program.run({ feeds: this.vision.feeds([image]), fetch: this.names });
      const rows = (image.rows * image.columns) / this.vision.merge ** 2;
      // Without the padding.
      tensors = this.names.map((name) => outputs[name]!).map(({ shape: [, width], dtype, data }) => ({
        shape: [rows, width!],
        dtype,
        data: data.slice(0, rows * width!),
      }));
    }
    return images.get(key, () => tensors);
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
