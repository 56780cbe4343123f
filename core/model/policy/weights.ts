// Where a policy's tensors lie. Every worker holds the weights in the form that it computes with, and a gradient sum for those that
// train. Each trained weight also has one owner, which alone holds its float32 master copy and its optimizer state.
import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, statfsSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { withScratch } from '../../base/files.js';
import type { Backend, Bindings } from '../../tensor/backend/backend.js';
import { byteCount, elementCount, type FloatData, type FloatType } from '../../tensor/data.js';
import { cast, input, Tensor } from '../../tensor/index.js';
import { compact, type Form } from '../../tensor/quantization.js';
import { finishFile, startFile, type FileEntry, type StoredTensor } from '../../tensor/safetensors.js';
import type { Parameter, Parameters } from './parameters.js';
import { Program } from './program.js';

/** What a policy is loaded for. One that only takes `gradients` leaves the steps to another. */
export type Use = 'training' | 'gradients' | 'sampling';

/** Workers exchange about so many values at a time, each. */
export const SYNC_VALUES = 2 ** 26;
const SHARED_MEMORY = '/dev/shm';

export const gradientName = (parameter: string): string => `gradient:${parameter}`;
export const referenceName = (parameter: string): string => `reference:${parameter}`;

/** For each of these weights, the output `sum:<its name>`: its gradient sum, with the gradient added. It is written in place. */
export function traceSums(weights: readonly Parameter[], found: readonly Tensor[], type: FloatType): Record<string, Tensor> {
  return Object.fromEntries(
    weights.map(({ name, shape }, at) => [`sum:${name}`, added(input(gradientName(name), shape, type), found[at]!)]),
  );
}

export function sumBindings(weights: readonly Parameter[]): Bindings {
  return Object.fromEntries(weights.map(({ name }) => [`sum:${name}`, gradientName(name)]));
}

function added(sum: Tensor, part: Tensor): Tensor {
  // Rounded before any reshape, which may be there to keep the runtime from holding a buffer for it: see `rowsOf`.
  const rounded = part.op === 'Reshape' && part.dtype !== sum.dtype ? cast(part.inputs[0]!, sum.dtype).reshape(part.shape) : part;
  return new Tensor('Add', [sum, cast(rounded, sum.dtype)], sum.shape, {}, sum.dtype);
}

/** For each worker, the weights that it owns. The largest are dealt first, each to the worker that has least. */
export function shardsOf(trainable: readonly Parameter[], workers: number): Parameter[][] {
  const sizes = new Array<number>(workers).fill(0);
  const owners = new Map<Parameter, number>();
  for (const parameter of sortBy(trainable, ({ shape }) => -elementCount(shape))) {
    const worker = sizes.indexOf(Math.min(...sizes));
    sizes[worker]! += elementCount(parameter.shape);
    owners.set(parameter, worker);
  }
  return sizes.map((_, worker) => trainable.filter((parameter) => owners.get(parameter) === worker));
}

/** Lends a file in shared memory, or where that is too small, as in a container, one in the temporary folder. */
async function withSharedFile(bytes: number, work: (file: string) => Promise<void>): Promise<void> {
  const room = process.platform === 'linux' && existsSync(SHARED_MEMORY) ? statfsSync(SHARED_MEMORY) : undefined;
  if (!room || room.bavail * room.bsize < 2 * bytes) return withScratch((dir) => work(join(dir, 'tensors')));
  // It has no name while it is used, so a run that is killed leaves nothing behind.
  const name = join(SHARED_MEMORY, `recipe-${randomUUID()}`);
  const descriptor = openSync(name, 'wx', 0o600);
  unlinkSync(name);
  await work(`/proc/${process.pid}/fd/${descriptor}`).finally(() => closeSync(descriptor));
}

/** A tensor of a file, and the worker that holds it under the name `held`. */
export interface HeldEntry extends FileEntry {
  readonly worker: number;
  readonly held: string;
}

export class WeightStore {
  readonly shards: readonly (readonly Parameter[])[];
  private readonly owners: ReadonlyMap<string, number>;
  private readonly gradientType: FloatType;

  constructor(
    readonly backends: readonly Backend[],
    readonly parameters: Parameters,
    readonly use: Use,
  ) {
    this.shards = shardsOf(parameters.trainable, backends.length);
    this.owners = new Map(this.shards.flatMap((shard, worker) => shard.map(({ name }) => [name, worker])));
    this.gradientType = parameters.gradientType;
  }

  /** The name under which a trained weight's owner holds it most exactly. */
  masterName({ name, form }: Parameter): string {
    return form === 'float32' || this.use !== 'training' ? name : `master:${name}`;
  }

  /** An entry for each trained weight, from its owner. */
  entries(name: (parameter: Parameter) => string, held = name, dtype: FloatType = 'float32'): HeldEntry[] {
    return this.parameters.trainable.map((one) => ({
      name: name(one),
      shape: one.shape,
      dtype,
      worker: this.owners.get(one.name)!,
      held: held(one),
    }));
  }

  /** Reads those of the parameters that are in `stored`. */
  async read(stored: Readonly<Record<string, StoredTensor>>): Promise<void> {
    const found = this.parameters.all.filter(({ name }) => Object.hasOwn(stored, name));
    const named = (some: readonly Parameter[], name: (one: Parameter) => string): Record<string, StoredTensor> =>
      Object.fromEntries(some.map((one) => [name(one), stored[one.name]!]));
    await this.onEach((backend, worker) => [
      ...Object.entries(groupBy(found, 'form')).map(([form, group]) =>
        backend.read(
          named(group, ({ name }) => name),
          form as Form,
        ),
      ),
      backend.read(named(this.mastersOf(worker, found), (one) => this.masterName(one))),
    ]);
  }

  async put(values: ReadonlyMap<Parameter, FloatData>): Promise<void> {
    const forms = Object.fromEntries([...values].flatMap(([{ name, form }, tensor]) => compact(name, tensor, form)));
    await this.onEach((backend, worker) => {
      const masters = this.mastersOf(worker, [...values.keys()]).map((one) => [this.masterName(one), values.get(one)!]);
      return [backend.put({ ...forms, ...Object.fromEntries(masters) })];
    });
  }

  /** Keeps the trained weights as they are now. Frozen ones serve the policy and its reference alike. */
  async keepReference(): Promise<void> {
    const names = Object.fromEntries(this.parameters.trainable.map(({ name }) => [referenceName(name), name]));
    await this.onEach((backend) => [backend.copy(names)]);
  }

  /** Writes a safetensors file, each worker its own entries. */
  async write(file: string, entries: readonly HeldEntry[], metadata?: Readonly<Record<string, string>>): Promise<void> {
    await this.fill(startFile(file, entries, metadata), entries);
    finishFile(file);
  }

  /** The trained weights, under their own names. */
  writeWeights(file: string, dtype?: FloatType): Promise<void> {
    return this.write(file, this.parameters.inPieces(this.entries(({ name }) => name, (one) => this.masterName(one), dtype)));
  }

  /** Has each entry's worker hold the tensor of that name in `stored`, in float32. */
  async readEntries(entries: readonly HeldEntry[], stored: Readonly<Record<string, StoredTensor>>): Promise<void> {
    await this.onEach((backend, worker) => [backend.read(Object.fromEntries(this.placesOf(worker, entries, stored)))]);
  }

  async clearGradients(): Promise<void> {
    const sums = this.parameters.trainable.map(({ name, shape }) => [gradientName(name), { shape, dtype: this.gradientType }]);
    await this.onEach((backend) => [backend.zero(Object.fromEntries(sums))]);
  }

  /** Adds a stored gradient to the sum of each weight's owner. */
  async addGradients(stored: (parameter: Parameter) => readonly StoredTensor[]): Promise<void> {
    const addOn = async (backend: Backend, worker: number): Promise<void> => {
      for (const parameter of this.shards[worker]!) {
        for (const part of stored(parameter)) {
          const sum = gradientName(parameter.name);
          await backend.read({ 'gradient part': part });
          await this.adding(backend).run({ bind: { sum, part: 'gradient part' }, inPlace: { total: sum }, flat: true });
        }
      }
      await backend.free(['gradient part']);
    };
    await this.onEach((backend, worker) => [addOn(backend, worker)]);
  }

  /** Leaves each weight's whole gradient with its owner. Workers are added in their order, so the sum rounds the same way every time. */
  async reduceGradients(): Promise<void> {
    const partsOf = ({ name, shape }: Parameter): HeldEntry[] =>
      [...this.backends.keys()]
        .filter((worker) => worker !== this.owners.get(name))
        .map((worker) => ({ name: `${worker}:${name}`, shape, dtype: this.gradientType, worker, held: gradientName(name) }));
    await this.exchange(partsOf, (places) =>
      this.addGradients((parameter) => partsOf(parameter).flatMap(({ name }) => places[name] ?? [])),
    );
  }

  /** Hands each trained weight from its owner to the other workers. */
  async broadcastWeights(): Promise<void> {
    const entryOf = ({ name, shape, form }: Parameter): HeldEntry[] => [
      { name, shape, dtype: form as FloatType, worker: this.owners.get(name)!, held: name },
    ];
    await this.exchange(entryOf, (places, bucket) =>
      this.onEach((backend, worker) =>
        bucket.flatMap(({ name, form }) => (this.owners.get(name) === worker ? [] : backend.read({ [name]: places[name]! }, form))),
      ),
    );
  }

  /** Workers write their entries into shared memory, and `receive` has them read there: a few weights at a time. */
  private async exchange(
    entriesOf: (parameter: Parameter) => HeldEntry[],
    receive: (places: Readonly<Record<string, StoredTensor>>, bucket: readonly Parameter[]) => Promise<void>,
  ): Promise<void> {
    if (this.backends.length === 1) return;
    let values = 0;
    const buckets = groupBy(this.parameters.trainable, ({ shape }) => Math.floor((values += elementCount(shape)) / SYNC_VALUES));
    for (const bucket of Object.values(buckets)) {
      const entries = bucket.flatMap(entriesOf);
      await withSharedFile(sumBy(entries, byteCount), async (file) => {
        const places = startFile(file, entries);
        await this.fill(places, entries);
        await receive(places, bucket);
      });
    }
  }

  private fill(places: Readonly<Record<string, StoredTensor>>, entries: readonly HeldEntry[]): Promise<void> {
    return this.onEach((backend, worker) => [backend.write(this.placesOf(worker, entries, places))]);
  }

  private placesOf(
    worker: number,
    entries: readonly HeldEntry[],
    places: Readonly<Record<string, StoredTensor>>,
  ): [string, StoredTensor][] {
    return entries.filter((entry) => entry.worker === worker).map(({ name, held }) => [held, places[name]!]);
  }

  private mastersOf(worker: number, among: readonly Parameter[]): Parameter[] {
    return among.filter((one) => this.owners.get(one.name) === worker && this.masterName(one) !== one.name);
  }

  private readonly adding = memoize((backend: Backend): Program => {
    const [sum, part] = [input('sum', ['size'], this.gradientType), input('part', ['size'])];
    return new Program(backend, () => ({ total: added(sum, part) }));
  });

  private async onEach(work: (backend: Backend, worker: number) => Promise<unknown>[]): Promise<void> {
    await Promise.all(this.backends.flatMap(work));
  }
}
