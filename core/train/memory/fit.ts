// How much of a stage's work fits in memory at once.
import clamp from 'lodash/clamp.js';
import { defaultBatchSize } from '../../model/policy/decoding.js';
import { mostLogitRows } from '../../model/policy/forward-backward.js';
import type { Limits } from '../../model/policy/policy.js';
import { CACHED_STATES, type Bytes, type Estimate } from './estimate.js';
import type { Workload } from './workload.js';

export interface Demand {
  readonly workload: Workload;
  /** The most samples that a pass may take. */
  readonly samples: number;
  /** The most replies that wait to be decoded, and `policy.generation_batch_size`. */
  readonly rows: number;
  readonly batchSize?: number;
}

export interface Fit {
  readonly estimate: Estimate;
  readonly workload: Workload;
  /** Whether one sample fits in all of the memory, and whether in the share that batches grow into. */
  readonly fits: boolean;
  readonly hasRoom: boolean;
  /** How many of the longest samples a pass takes, and how many such replies are decoded together. */
  readonly samples: number;
  readonly rows: number;
  /** With those, and with one of each. */
  readonly bytes: Bytes;
  readonly least: Bytes;
  readonly limits: Limits;
}

/** Batches grow only into this share of memory, since the env and the system need some. */
const SHARE = 0.8;
/** What batches are sized for on a GPU whose memory is not known. */
const UNKNOWN_GPU = 8e9;
/** The cost of a further sample is taken from a pass of about so many tokens. */
const PROBE_TOKENS = 8192;

/** The greatest x ≥ 1 at which `holds`, or 1. */
function greatest(holds: (x: number) => boolean): number {
  let [low, high] = [1, 2 ** 30];
  while (high > 1.001 * low) {
    const middle = Math.sqrt(low * high);
    if (holds(middle)) low = middle;
    else high = middle;
  }
  return low;
}

export function fitOf(estimate: Estimate, demand: Demand): Fit {
  const { workload } = demand;
  const { trains, setup: { architecture, capacity, memory } } = estimate;
  const one = estimate.training(workload, 1);
  const probed = demand.samples > 1 && trains ? clamp(Math.round(PROBE_TOKENS / workload.tokens), 2, demand.samples) : 1;
  const several = probed > 1 ? estimate.training(workload, probed) : one;
  const further = (part: 'gradient' | 'logprobs'): number => Math.max(0, several[part] - one[part]) / Math.max(1, probed - 1);
  const { prompts, cachedToken, row } = demand.rows > 0 ? estimate.sampling(workload) : { prompts: 0, cachedToken: 0, row: 0 };

  const bytesAt = (samples: number, rows: number): Bytes =>
    estimate.total({
      gradient: one.gradient + (samples - 1) * further('gradient'),
      logprobs: one.logprobs + (samples - 1) * further('logprobs'),
      prompts,
      cache: rows * workload.tokens * cachedToken,
      draws: rows * row,
    });
  const least = bytesAt(1, 1);
  const spare = { host: SHARE * capacity.host - least.host, gpu: SHARE * (capacity.gpu ?? UNKNOWN_GPU) - least.gpu };
  /** Whether it takes no more than this part of the room that is left. */
  const takes = (part: number, { host, gpu }: Bytes): boolean =>
    host - least.host <= part * Math.max(0, spare.host) && gpu - least.gpu <= part * Math.max(0, spare.gpu);
  // Decoding may claim half, training the rest, and decoding what training leaves.
  const wanted = Math.min(demand.rows, demand.batchSize ?? defaultBatchSize(capacity.device, estimate.weights / 4));
  const claimed = clamp(wanted, 1, greatest((rows) => takes(0.5, bytesAt(1, rows))));
  const room = greatest((samples) => takes(1, bytesAt(samples, claimed)));
  const samples = Math.min(room, demand.samples);
  const rowRoom = Math.max(claimed, greatest((rows) => takes(1, bytesAt(samples, rows))));
  const rows = Math.min(rowRoom, wanted);

  // A reply's token costs more than a prompt's, by its logits.
  const { tokens, replyTokens } = workload;
  const brief = probed > 1 && replyTokens > 1 ? estimate.training({ ...workload, replyTokens: 1 }, probed).gradient : several.gradient;
  const perToken = further('gradient') / tokens;
  const logits = Math.max(0, several.gradient - brief) / (probed * replyTokens);
  const replyWeight = logits > 0 ? 1 + logits / Math.max(perToken - (logits * replyTokens) / tokens, perToken / 100, 1) : 1;
  const mostTokens = memory.chunks ? Infinity : replyWeight * mostLogitRows(architecture);
  const passTokens = Math.min(room * (tokens + (replyWeight - 1) * replyTokens), mostTokens);

  return {
    estimate,
    workload,
    fits: least.host <= capacity.host && least.gpu <= (capacity.gpu ?? Infinity),
    hasRoom: spare.host >= 0 && spare.gpu >= 0,
    samples: Math.floor(samples),
    rows: Math.floor(rows),
    bytes: bytesAt(Math.floor(samples), Math.max(1, Math.floor(rows))),
    least,
    limits: { passTokens, replyWeight, cachedTokens: rowRoom * tokens, cachedStates: rowRoom * CACHED_STATES },
  };
}
