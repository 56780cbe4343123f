// vLLM loads an adapter without a word about the layers that it will skip, and a new adapter changes nothing that a probe could see.
// So each kind of layer is tried with an adapter that changes that kind alone, and by much.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import uniq from 'lodash/uniq.js';
import { InputError, Random } from 'recipe-rl';
import {
  ADAPTER_CONFIG, ADAPTER_WEIGHTS, adapterConfig, floats, freshLayout, PEFT_PREFIX, writeJson, writeTensors, type Completion,
  type FloatData, type StoredTensor,
} from 'recipe-rl/experimental';

/** Loads the adapter that `write` puts into a folder, and gives its greedy reply to a fixed prompt. */
export type Trial = (write: (dir: string) => Promise<void>) => Promise<Completion>;

const MATRIX = /\.lora_(?:embedding_)?([AB])(?:\.weight)?$/;
const VISION = /(^|\.)(visual|vision_\w+|connector)\./;
/** A change counts when it is this many times that between two trials of one adapter, which differ on a server that is busy. */
const OVER_NOISE = 3;

const layerOf = ({ name }: StoredTensor): string => name.slice(PEFT_PREFIX.length).replace(MATRIX, '');
const kindOf = (tensor: StoredTensor): string => layerOf(tensor).replace(/\.\d+\./, '.*.');

/** Of rank 1, on the layers of `tensors`. It adds about as much as their input to those of one `kind`, and 0 to the rest. */
async function writeTrialAdapter(dir: string, tensors: readonly StoredTensor[], kind: string | undefined): Promise<void> {
  const matrices = tensors.map((tensor): [string, FloatData] => {
    const { name, shape } = tensor;
    const isA = MATRIX.exec(name)![1] === 'A';
    const length = shape[isA ? 1 : 0]!;
    const deviation = kindOf(tensor) !== kind ? 0 : isA && name.endsWith('.weight') ? 1 / Math.sqrt(length) : 1;
    const [random, values] = [new Random('trial', name), new Float32Array(length)];
    return [name, floats(deviation === 0 ? values : values.map(() => deviation * random.normal()), isA ? [1, length] : [length, 1])];
  });
  const layers = uniq(tensors.map(layerOf));
  await mkdir(dir, { recursive: true });
  writeTensors(join(dir, ADAPTER_WEIGHTS), new Map(matrices));
  writeJson(join(dir, ADAPTER_CONFIG), adapterConfig(freshLayout({ rank: 1, alpha: 1, targetModules: layers }), layers, 0));
}

/** Up to the first token that differs. Rounding can swap two tokens that nearly tie, but it hardly moves the best log-probability. */
function distance(a: Completion, b: Completion): number {
  const shared = a.tokens.findIndex((token, at) => token !== b.tokens[at]) + 1 || a.tokens.length;
  return Math.max(0, ...a.logprobs.slice(0, shared).map((logprob, at) => Math.abs(logprob - (b.logprobs[at] ?? logprob))));
}

/** Refuses a server that skips any of the adapter's layers in one `part` of the model. For `vision`, `trial` must show an image. */
export async function checkAppliesLayers(adapter: readonly StoredTensor[], part: 'language' | 'vision', trial: Trial): Promise<void> {
  const tensors = adapter.filter(({ name }) => MATRIX.test(name));
  const kinds = uniq(tensors.map(kindOf)).filter((kind) => VISION.test(kind) === (part === 'vision'));
  if (kinds.length === 0) return;
  const changing = (kind?: string): Promise<Completion> => trial((dir) => writeTrialAdapter(dir, tensors, kind));
  const unchanged = await changing();
  const noise = distance(unchanged, await changing());
  const skipped: string[] = [];
  for (const kind of kinds) if (distance(unchanged, await changing(kind)) <= OVER_NOISE * noise) skipped.push(kind);
  if (skipped.length === 0) return;
  const remedy = part === 'vision' ? 'start vLLM with --enable-tower-connector-lora' : 'start vLLM without --lora-target-modules';
  throw new InputError(
    `the server skips the adapter's layers ${skipped.join(', ')}, so it would not sample from the policy\n` +
      `  ${remedy}, as \`recipe doctor\` prints it; or leave them out with lora.exclude_modules`,
  );
}
