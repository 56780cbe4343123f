// `recipe-rl/experimental`: what a `model`, `lora`, `backend`, `sampler` or `executor` plugin needs, and the parts of core that other
// built-in plugins use. Any of it may change in a release, with a line in the changelog.
// Every command loads this file, so it must not import the trainer, ONNX Runtime or sharp, except with `import()`.
import type * as wheel from './core/base/http/wheel.js';
import type { Assignment } from './core/plugin/trainer.js';

// model: an architecture is traced from these layers and tensor operations.
export type { Architecture, MemoryOptions, Recurrence, TokenBatch, Vision, Weights } from './core/model/layers/architecture.js';
export { BlockAttention } from './core/model/layers/attention.js';
export { causalConvolution } from './core/model/layers/convolution.js';
export { Decoder, gatedMlp, type DecoderVariant, type FeedForward, type Mixer } from './core/model/layers/decoder.js';
export { routed } from './core/model/layers/experts.js';
export { asLayer, asMlp, asStack } from './core/model/layers/memory-options.js';
export { ModelSettings } from './core/model/layers/model-settings.js';
export {
  normalised, patchPositions, PatchRow, pixelScale, VISION_PREFIX, type Cell, type PixelScale,
} from './core/model/layers/patch-row.js';
export { interleavedAxes, ropeSettings, rotary, textRope } from './core/model/layers/rotary.js';
export { withVision } from './core/model/layers/vision-language.js';
export { VisionTransformer } from './core/model/layers/vision-transformer.js';
export type { Model } from './core/plugin/slots.js';
export { floats, integers, type Feeds, type FloatData } from './core/tensor/data.js';
export { gelu, layerNorm, rmsNorm, softmax, softplus, swiglu, topK } from './core/tensor/layers.js';
export { mapped } from './core/tensor/regions.js';
export type { Dim } from './core/tensor/shape.js';
export { concat, constant, input, matmul, withGradient } from './core/tensor/tensor.js';

// lora: adapters, in PEFT's format.
export { PEFT_PREFIX, type Adapter, type Lora } from './core/model/lora/adapter.js';
export { ADAPTER_CONFIG, ADAPTER_WEIGHTS, adapterConfig, freshLayout, readAdapter } from './core/model/lora/peft.js';
export { continuedAdapter } from './core/model/policy/checkpoint.js';
export { Parameters } from './core/model/policy/parameters.js';

// backend
export type { Backend } from './core/tensor/backend/backend.js';
export { BackendProcess } from './core/tensor/backend/process.js';

// sampler: the policy, and the chat format that turns messages into its tokens.
export { loadChatFormat } from './core/model/chat/format.js';
export { definitionOf } from './core/model/chat/render.js';
export type { ChatFormat, MessageFields, Prompt, Reply, ReplySyntax } from './core/model/chat/messages.js';
export { formatToolCalls, HERMES } from './core/model/chat/tool-calls.js';
export type { Completion, GenerationRequest, GenerationSettings, Policy } from './core/model/policy/policy.js';
export type { Sampler, ServerCommand, ServerUse } from './core/plugin/slots.js';

// executor: what a run hands over, and what `recipe worker` lends to do it with.
export { MISSING } from './core/config/node.js';
export { COMPANIONS } from './core/model/policy/checkpoint.js';
export { shares } from './core/model/policy/data-parallel.js';
export type { RandomState } from './core/base/random.js';
export type { GradientResult, PassSettings, TrainSequence } from './core/model/policy/policy.js';
export type {
  Executor, ExecutorContext, HostedEnv, HostedPolicy, LoadedStage, MayDiffer, Notices, PluginCode, SweepRun, WorkerFlags, WorkerHost,
} from './core/plugin/executor.js';
export type { Actor, Assignment, Rollouts, Trainer } from './core/plugin/trainer.js';
export { differencesBetween } from './core/recipe/differences.js';
export { ownVersion } from './core/base/paths.js';
export { codeHash } from './core/run/stage/provenance.js';

/** Cuts episodes into batches of at most `size`, between groups where it can. */
export async function rolloutBatches(assignments: readonly Assignment[], size: number): Promise<Assignment[][]> {
  return (await import('./core/train/rollouts.js')).rolloutBatches(assignments, size);
}

// agent: what `recipe serve` lends.
export type { ServeFlags, ServeHost } from './core/plugin/serving.js';

// A model's files.
export type { ModelFiles } from './core/model/hub/model-files.js';
export { findModel, openModel } from './core/model/hub/open.js';
export { listTensors, readTensor, writeTensors, type StoredTensor } from './core/tensor/safetensors.js';

// Images as the model sees them, and as they are stored or sent.
export type { ImageProcessor, Patches, PatchSource } from './core/model/chat/messages.js';
export {
  checkedImage, compressedOf, deflated, FILE_FORMATS, fileOf, withCompressed, type Compressed, type ImageFile,
} from './core/model/images/image.js';
export { withPixels } from './core/model/images/patches.js';
export { loadImageProcessor } from './core/model/images/processors.js';
export { resize } from './core/model/images/resize.js';
export { isBlank } from './core/train/screen-check.js';

// A run's folder and checkpoints.
export { LOCK, readLockFile } from './core/recipe/lock-file.js';
export { typedDirectory } from './core/recipe/run-directory.js';
export { CHECKPOINT_RECORD, TRAINED_ON } from './core/run/checkpoints/checkpoint.js';
export { runOf } from './core/run/checkpoints/locate.js';
export { EPISODES } from './core/run/folder/layout.js';
export { readMetrics } from './core/run/folder/metrics.js';

// The trainer's view of tasks, scores and steps.
export { BadRowsError, taskFaultsError } from './core/train/bad-tasks.js';
export { mostSamples } from './core/train/batch.js';
export { cutReplies, disagreement, whyNoSignal } from './core/train/diagnostics.js';
export { wilson } from './core/train/intervals.js';
export { checkedScore } from './core/plugin/return-values.js';
export { isScored, limitedScoring } from './core/train/rewards.js';
export { recordedAlias } from './core/train/splits.js';

// JSON, also as Python writes it.
export { isJsonObject, keyLike, namedLeaves, plainName, tryParseJson, type JsonObject } from './core/base/json.js';
export { shapeFault, shapes } from './core/base/shapes.js';
export type { Value } from './core/config/python.js';
export { dumps, fromPython, loads, spacedJson, toPython } from './core/model/chat/python-json.js';

// Files and text.
export { attempt } from './core/base/errors.js';
export { filesUnder, sha256Of } from './core/base/disk.js';
export { createAtomically, withScratch, writeAtomically, writeJson } from './core/base/files.js';
export { counted } from './core/base/format.js';
export { expandHome, packageRoot } from './core/base/paths.js';
export { abridge } from './core/config/problem.js';
export { otherEncodingOf, readText, SAMPLE_BYTES, toUtf8 } from './core/config/read-text.js';

// Time limits, caches and the network.
export { announce } from './core/base/browser-events.js';
export { limiter, type Limiter } from './core/base/concurrency.js';
export { Deadlines, secondsSince, untilAborted, watchSilence, withDeadline } from './core/base/deadline.js';
export { basicLogin, networkReason, proxyFetch, UnreachableError } from './core/base/http/fetch.js';
export { busyError, withRetries } from './core/base/http/retry.js';
export { BoundedCache } from './core/base/memo.js';

// Keeping secrets out of messages and child processes.
export {
  errorWithoutSecrets, HIDDEN_SECRET, hideSecretsIn, noteSecretValue, noteSecretVariable, outputWithoutSecrets, secretVariables,
  withoutSecrets,
} from './core/base/secrets.js';

/** Downloads a Python wheel from a package index, checks its hash, and unpacks one of its folders. */
export const unpackWheel: typeof wheel.unpackWheel = async (...args) => (await import('./core/base/http/wheel.js')).unpackWheel(...args);
