// Passes over replies that are already known: their log-probabilities, and the objective's gradient.
import difference from 'lodash/difference.js';
import minBy from 'lodash/minBy.js';
import range from 'lodash/range.js';
import type { Limiter } from '../../base/concurrency.js';
import { InputError } from '../../base/errors.js';
import { Random } from '../../base/random.js';
import type { Bindings, Call } from '../../tensor/backend/backend.js';
import { floats, integers, scalar, type Feeds, type FloatData } from '../../tensor/data.js';
import { dependencies } from '../../tensor/graph.js';
import { constant, gradients, input, scatterAdd, where, type Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';
import type { Architecture } from '../layers/architecture.js';
import { dropoutFeeds } from '../lora/dropout.js';
import { checkToken, imagesOf, layOut, sharedDepth } from './batch-layout.js';
import { featureGradientName, pixelFeeds } from './image-encoder.js';
import type { Network } from './network.js';
import type { Parameter } from './parameters.js';
import type { GradientResult, Limits, PassSettings, Sequence, TrainSequence, Truncation } from './policy.js';
import { PrefixTree, type TokenNode } from './prefix-tree.js';
import { Program } from './program.js';
import { RECURRENT_CHUNK } from './recurrence.js';
import type { Objective } from './training.js';
import { sumBindings, traceSums } from './weights.js';

/** Micro-batches on their way to the backend: the next is laid out while one runs, and memory does not grow with the batch. */
const IN_FLIGHT = 2;

/** A pass costs about as much as this many more tokens. To spare more than that, a micro-batch ends early, at no less than half. */
const PASS_COST = 64;

/** Of a pass without chunks: its logits are one tensor, whose entries are looked up by 32-bit indices. */
export const mostLogitRows = ({ vocabularySize }: Architecture): number => Math.floor(2 ** 31 / vocabularySize);

const perToken = (name: string, dtype?: 'int32'): Tensor => input(`reply:${name}`, ['replies'], dtype);

/** For each sequence, the index of the first one of its sample. */
function sampleIndices(sequences: readonly TrainSequence[]): number[] {
  const first = new Map<number, number>();
  return sequences.map(({ sample }, at) => {
    if (sample === undefined) return at;
    if (!first.has(sample)) first.set(sample, at);
    return first.get(sample)!;
  });
}

/** Indices of sequences, with common prefixes together. Those of one `unit` stay together, even beyond `size` or `limits`. */
function microBatches(
  sequences: readonly Sequence[],
  units: readonly number[],
  { size, limits }: { readonly size: number; readonly limits?: Limits },
  { vision, recurrent }: Architecture,
): number[][] {
  const tree = new PrefixTree(vision);
  const ends = sequences.map(({ prompt }) => tree.add(prompt));
  tree.nodes().forEach((node, index) => (node.slot = index));
  const members = new Map<number, number[]>();
  for (const at of [...sequences.keys()].sort((a, b) => ends[a]!.slot - ends[b]!.slot)) {
    if (!members.has(units[at]!)) members.set(units[at]!, []);
    members.get(units[at]!)!.push(at);
  }
  const batches: number[][] = [];
  // The tokens that a unit adds after the sequence `previous`.
  const load = (unit: readonly number[], previous?: number): number =>
    unit.reduce((total, at, index) => {
      const before = unit[index - 1] ?? previous;
      const shared = before === undefined ? 0 : sharedDepth(ends[before]!, ends[at]!);
      const padding = recurrent && shared > 0 ? RECURRENT_CHUNK : 0;
      return total + ends[at]!.depth - shared + padding + sequences[at]!.reply.length * (limits?.replyWeight ?? 1);
    }, 0);
  const ordered = [...members.values()];
  // What a cut before this unit computes twice.
  const lost = (cut: number): number => sharedDepth(ends[ordered[cut - 1]!.at(-1)!]!, ends[ordered[cut]![0]!]!);
  for (let start = 0, end: number; start < ordered.length; start = end) {
    let [count, tokens] = [ordered[start]!.length, load(ordered[start]!)];
    for (end = start + 1; end < ordered.length; end++) {
      count += ordered[end]!.length;
      tokens += load(ordered[end]!, ordered[end - 1]!.at(-1));
      if (count > size || tokens > (limits?.passTokens ?? Infinity)) break;
    }
    if (end < ordered.length) {
      const best = minBy(range(end, start + Math.ceil((end - start) / 2) - 1), lost)!;
      if (lost(end) - lost(best) > PASS_COST) end = best;
    }
    batches.push(ordered.slice(start, end).flat());
  }
  return batches;
}

function objectiveFeeds(sequences: readonly TrainSequence[]): Feeds {
  const column = (value: (sequence: TrainSequence, at: number) => number): Feeds[string] =>
    floats(sequences.flatMap((sequence) => sequence.reply.map((_, at) => value(sequence, at))));
  const replied = sequences.filter(({ reply }) => reply.length > 0);
  return {
    'reply:weight': column(({ weight }) => weight),
    'reply:advantage': column(({ advantage }, at) => (typeof advantage === 'number' ? advantage : advantage[at]!)),
    'reply:has_old': column(({ oldLogprobs }) => (oldLogprobs ? 1 : 0)),
    'reply:old': column(({ oldLogprobs }, at) => oldLogprobs?.[at] ?? 0),
    'reply:has_sampler': column(({ samplerLogprobs }) => (samplerLogprobs ? 1 : 0)),
    'reply:sampler': column(({ samplerLogprobs }, at) => samplerLogprobs?.[at] ?? 0),
    'reply:reference': column(({ refLogprobs }, at) => refLogprobs?.[at] ?? 0),
    'reply:teacher': column(({ teacherLogprobs }, at) => teacherLogprobs?.[at] ?? 0),
    'reply:sample': integers(sampleIndices(replied).flatMap((sample, at) => replied[at]!.reply.map(() => sample))),
  };
}

/** A reply's token is predicted at the node before it, so its last token never enters the model. `held` orders the images' features. */
export function layOutReplies(
  architecture: Architecture,
  batch: readonly Sequence[],
): { images: Patches[]; feeds(held: readonly Patches[]): Feeds; requested: number; computed: number; logitRows: number } {
  let requested = 0;
  const tree = new PrefixTree(architecture.vision);
  const rowOf = new Map<TokenNode, number>();
  const [rows, entries]: [number[], number[]] = [[], []];
  for (const { prompt, reply } of batch) {
    let node = tree.add(prompt);
    reply.forEach((token, at) => {
      checkToken(architecture, token);
      if (at > 0) node = node.child(reply[at - 1]!);
      if (!rowOf.has(node)) rowOf.set(node, rowOf.size);
      rows.push(rowOf.get(node)!);
      entries.push(rowOf.get(node)! * architecture.vocabularySize + token);
    });
    requested += node.depth;
  }
  const nodes = tree.nodes();
  const feeds = (held: readonly Patches[]): Feeds => ({
    ...layOut(architecture, nodes, [...rowOf.keys()], held),
    'reply:row': integers(rows),
    'reply:entry': integers(entries),
    'reply:token': integers(batch.flatMap(({ reply }) => reply)),
  });
  return { images: imagesOf(nodes), feeds, requested, computed: nodes.length, logitRows: rowOf.size };
}

export class ForwardBackward {
  readonly forward: Program;
  readonly backward: Program;
  /** The weights whose sums `backward` adds to. The encoder sees to the others, from the gradients that are `kept`. */
  private readonly summed: readonly Parameter[];
  private readonly kept: Bindings;
  private readonly metrics: readonly string[];
  /** Whether the objective looks across a sample's tokens. */
  private readonly wholeSamples: boolean;
  private readonly keptMass = new Map<string, Program>();

  constructor(
    private readonly network: Network,
    objective: Objective,
    private readonly limits?: Limits,
    /** Lends the backend for a micro-batch. */
    private readonly turn: Limiter = (work) => work(),
  ) {
    const [reading, learning] = [network.encoderFor('forward'), network.encoderFor('backward')];
    const { logprobs, entropy } = network.traceReplies(learning);
    const oldLogprobs = where(perToken('has_old').greater(0), perToken('old'), logprobs.detach());
    const sample = perToken('sample', 'int32');
    // There are no more samples than tokens.
    const sampleSum = (x: Tensor): Tensor => scatterAdd(x.expand(sample.shape), sample, 0, 'replies').gather(sample);
    const { loss, metrics } = objective.loss({
      logprobs,
      oldLogprobs,
      samplerLogprobs: where(perToken('has_sampler').greater(0), perToken('sampler'), oldLogprobs),
      sampleSum,
      sampleMean: (x) => sampleSum(x).div(sampleSum(constant(1))),
      refLogprobs: perToken('reference'),
      teacherLogprobs: perToken('teacher'),
      advantage: perToken('advantage'),
      entropy,
    });
    this.metrics = Object.keys(metrics);
    this.wholeSamples = dependencies([loss, ...Object.values(metrics)]).includes(sample);

    const { compileOptions, gradientType } = network.parameters;
    this.summed = difference(network.parameters.trainable, learning?.trained ?? []);
    const features = learning && !learning.isFrozen ? learning.features : [];
    this.kept = Object.fromEntries(features.map((_, at) => [featureGradientName(at), featureGradientName(at)]));
    this.forward = new Program(
      network.backend,
      () => ({ logprobs: reading === learning ? logprobs : network.traceReplies(reading).logprobs }),
      compileOptions,
    );
    this.backward = new Program(network.backend, () => {
      const total = loss.mul(perToken('weight')).sum();
      const outputs: Record<string, Tensor> = { loss: total, logprobs };
      for (const [name, metric] of Object.entries(metrics)) outputs[`metric:${name}`] = metric.toFloat().expand(logprobs.shape);
      const found = gradients(total, [...features, ...this.summed.map(({ tensor }) => tensor)]);
      features.forEach((_, at) => (outputs[featureGradientName(at)] = found[at]!.toFloat()));
      return { ...outputs, ...traceSums(this.summed, found.slice(features.length), gradientType) };
    }, compileOptions);
  }

  /** `bind` swaps in other weights. */
  async logprobs(sequences: readonly Sequence[], bind: Bindings, settings: PassSettings): Promise<Float32Array[]> {
    const call = { bind, feeds: this.dropout(0, settings), fetch: ['logprobs'] };
    const { values } = await this.run('forward', sequences, [...sequences.keys()], settings, () => call);
    return values.map((outputs) => outputs['logprobs']!);
  }

  async logKeptMass(sequences: readonly Sequence[], truncation: Truncation, settings: PassSettings): Promise<Float32Array[]> {
    const [{ network }, key] = [this, `${truncation.topK} ${truncation.topP}`];
    const trace = (): Record<string, Tensor> => ({ mass: network.traceKeptMass(truncation) });
    if (!this.keptMass.has(key)) this.keptMass.set(key, new Program(network.backend, trace, network.parameters.compileOptions));
    const call = { fetch: ['mass'] };
    const { values } = await this.run('forward', sequences, [...sequences.keys()], settings, () => call, this.keptMass.get(key));
    return values.map((outputs) => outputs['mass']!);
  }

  async accumulate(sequences: readonly TrainSequence[], settings: PassSettings): Promise<GradientResult> {
    const fetch = ['loss', 'logprobs', ...this.metrics.map((name) => `metric:${name}`)];
    const outputs = { fetch, inPlace: sumBindings(this.summed), keep: this.kept };
    const units = this.wholeSamples ? sampleIndices(sequences) : [...sequences.keys()];
    const dropout = this.dropout(this.network.parameters.adapter?.dropout ?? 0, settings);
    const callFor = (batch: readonly TrainSequence[]): Omit<Call, 'graph'> => ({
      feeds: { ...objectiveFeeds(batch), ...dropout },
      ...outputs,
    });
    const { loss, values } = await this.run('backward', sequences, units, settings, callFor);
    return {
      loss,
      sequences: values.map((outputs) => ({
        logprobs: outputs['logprobs']!,
        metrics: Object.fromEntries(this.metrics.map((name) => [name, outputs[`metric:${name}`]!])),
      })),
    };
  }

  private dropout(rate: number, { dropoutKey: noise = [] }: PassSettings): Feeds {
    const { adapter, adapted } = this.network.parameters;
    return adapter?.dropout ? dropoutFeeds(rate, Math.max(...adapted.values()), new Random('dropout', ...noise)) : {};
  }

  /** Runs a graph on each micro-batch. Sums its `loss`, and splits its other outputs among the sequences. */
  private async run<T extends Sequence>(
    pass: 'forward' | 'backward',
    sequences: readonly T[],
    units: readonly number[],
    { temperature, microBatchSize }: PassSettings,
    callFor: (batch: readonly T[]) => Omit<Call, 'graph'>,
    program: Program = this[pass],
  ): Promise<{ loss: number; values: Record<string, Float32Array>[] }> {
    const values = sequences.map((): Record<string, Float32Array> => ({}));
    const [{ vision }, encoder] = [this.network.architecture, this.network.encoderFor(pass)];
    const batches = microBatches(sequences, units, { size: microBatchSize, limits: this.limits }, this.network.architecture);
    const losses: number[] = [];
    let latest = Promise.resolve<Feeds>({});

    const runBatch = async (index: number): Promise<void> => {
      const batch = batches[index]!.map((at) => sequences[at]!);
      const call = callFor(batch);
      const laidOut = layOutReplies(this.network.architecture, batch);
      if (!this.network.memory.chunks && laidOut.logitRows > mostLogitRows(this.network.architecture)) {
        throw new InputError(`one pass has ${laidOut.logitRows} reply tokens, too many for their logits\n  set policy.chunking=true`);
      }
      for (const count of ['requested', 'computed'] as const) this.network.tokens[count] += laidOut[count];
      const { images } = laidOut;
      const see = async (): Promise<Feeds> =>
        encoder
          ? laidOut.feeds(await encoder.place(images))
          : { ...laidOut.feeds(images), ...(vision && (await pixelFeeds(vision, images))) };
      const seen = await (latest = latest.then(see));
      const feeds = { ...call.feeds, ...seen, temperature: scalar(temperature || 1) };
      const { loss, ...outputs } = (await program.run({ ...call, feeds })) as Record<string, FloatData>;
      if (encoder && !encoder.isFrozen) await encoder.backpropagate(images);
      losses[index] = loss?.data[0] ?? 0;
      let start = 0;
      for (const at of batches[index]!) {
        const end = start + sequences[at]!.reply.length;
        for (const [name, { data }] of Object.entries(outputs)) values[at]![name] = data.slice(start, end);
        start = end;
      }
    };
    // Batches are sent in order and the backend runs them in order, so sums round the same way every time.
    let sent = 0;
    const lane = async (): Promise<void> => {
      while (sent < batches.length) await this.turn(runBatch.bind(undefined, sent++));
    };
    // The device holds one pass's image features at a time.
    await Promise.all(Array.from({ length: encoder ? 1 : IN_FLIGHT }, lane));
    return { loss: losses.reduce((sum, loss) => sum + loss, 0), values };
  }
}
