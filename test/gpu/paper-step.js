// One step of `mobilegym-sim2real scale=paper` at Qwen3-VL-4B's size, on random weights. Recorded screens stand in for the phones.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import { definePlugin, InputError, run } from 'recipe-rl';
import { Random } from '#core/base/random.js';
import { decodeImage } from '#core/model/images/image.js';
import { Canvas } from '#plugins/corruption/shared/canvas.js';
import { readJsonLines, transcript } from '../support/counter-recipe.js';
import { goldenPath } from '../support/golden.js';
import { PUBLISHED, writeModelFiles, writeRandomWeights } from '../support/published-models.js';

const REPLY = '<ANSWER>{"action": "BACK"}</ANSWER>';
const gigabytes = (bytes) => (bytes === undefined ? 'an unknown amount' : `${(bytes / 1e9).toFixed(1)} GB`);

/** A task's rollouts share its first screen, and each later one is new. */
function recordedEnv(screen, turns) {
  const variant = (...key) => {
    const [canvas, random] = [new Canvas(screen), new Random(...key)];
    canvas.fill({ x: random.int(900), y: random.int(2200), width: 180, height: 200 }, [random.int(256), random.int(256), 0]);
    return { instruction: 'Go back.', screenshot: canvas.image() };
  };
  let episodes = 0;
  return {
    observes: ['screenshot'],
    actions: ['tap', 'swipe', 'type', 'back', 'home'],
    maxParallel: 96,
    tasks: async () => ({ train: range(12).map((at) => ({ id: `task${at}`, template: 'recorded', maxSteps: turns, data: at })), test: [] }),
    async reset({ id }) {
      const episode = episodes++;
      let turn = 0;
      return {
        first: variant(id),
        step: async () => ({ observation: variant(episode, turn++), over: false }),
        verdict: async () => ({ goal: false, progress: episode % 2, sideEffects: [] }),
      };
    },
  };
}

/** The most that any child of this process has held, in bytes. */
function childPeak() {
  if (process.platform !== 'linux') return undefined;
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').split(' ').filter(Boolean);
  return Math.max(...children.map((pid) => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1])));
}

function modelFor({ isSoftware }) {
  const model = structuredClone(PUBLISHED['Qwen3-VL-4B']);
  if (!isSoftware) return model;
  const { text_config: text, vision_config: vision } = model.config;
  Object.assign(text, { hidden_size: 32, intermediate_size: 64, num_hidden_layers: 1, vocab_size: 512, head_dim: 16 });
  Object.assign(text, { num_attention_heads: 1, num_key_value_heads: 1 });
  Object.assign(vision, {
    depth: 1,
    hidden_size: 16,
    intermediate_size: 32,
    num_heads: 1,
    deepstack_visual_indexes: [],
    out_hidden_size: 32,
  });
  model.images.size = { shortest_edge: 1024, longest_edge: 8192 };
  return model;
}

export async function paperStep(machine) {
  const dir = machine.folder();
  const model = writeModelFiles(join(dir, 'model'), modelFor(machine));
  await writeRandomWeights(model, { zeros: machine.isStandIn });
  const screen = await decodeImage(readFileSync(goldenPath('phone', 'phone.png')));
  const peaks = {};
  class Finished extends Error {}
  const plugins = [
    definePlugin({ slot: 'env', name: 'recorded', schema: {}, create: () => recordedEnv(screen, machine.turns) }),
    // Random weights write nothing that parses, so each reply is read as a step back.
    definePlugin({
      slot: 'sampler',
      name: 'goes_back',
      schema: {},
      create: () => ({
        generate: async (policy, ...rest) => (await policy.generate(...rest)).map((reply) => ({ ...reply, text: REPLY, finish: 'end' })),
      }),
    }),
    definePlugin({
      slot: 'guard',
      name: 'peaks',
      schema: {},
      needs: ['backend'],
      create: (_, { backend }) => ({
        watch() {
          Object.assign(peaks, { gpu: backend.peakBytes, host: childPeak() });
          // Without its backend, the run ends with no checkpoint, which for all weights takes 53 GB.
          void backend.dispose();
          throw new Finished();
        },
      }),
    }),
  ];

  const isGpu = !machine.isStandIn && !machine.isSoftware;
  const overrides = [
    ...['scale=paper', 'env=recorded', 'agent.prompt_from=null', 'sampler=goes_back', 'guard=[peaks]', `policy.model_name='${model}'`],
    ...['grpo.max_num_steps=1', 'grpo.val_at_start=false', 'grpo.val_at_end=false', 'policy.max_total_sequence_length=8192'],
    ...[
      `backend.device=${machine.device}`,
      'backend.workers=1',
      'backend.timeout=0',
      `policy.generation.max_new_tokens=${isGpu ? 128 : 4}`,
    ],
    ...(isGpu ? [] : ['grpo.num_prompts_per_step=1', 'grpo.num_generations_per_prompt=2']),
    ...(machine.isStandIn ? ['backend.gpu_memory_gb=85', 'backend.memory_gb=128'] : []),
  ];
  // The paper has two GPUs. On one that is too small for all weights, an adapter trains.
  for (const trains of ['lora=none', 'lora=standard']) {
    const [progress, out] = [transcript(), join(dir, trains)];
    const error = await run('mobilegym-sim2real', [...overrides, trains, `run.dir='${out}'`], { plugins, progress }).catch(
      (thrown) => thrown,
    );
    if (trains === 'lora=none' && error instanceof InputError && /does not fit in memory/.test(error.message)) continue;
    if (!(error instanceof Finished)) throw error;

    const [step] = readJsonLines(out, 'metrics.jsonl');
    console.log(
      `${machine.isSoftware ? 'a toy of the same form' : "Qwen3-VL-4B's size"}, ${trains}\n${/memory: .*\n.*\n.*/.exec(progress.text)[0]}`,
    );
    console.log(`${step.samples} turns in ${step.step_seconds} s: sampling ${step.sampling_seconds}, training ${step.training_seconds}`);
    console.log(`peak memory: ${gigabytes(peaks.gpu)} on the GPU, ${gigabytes(peaks.host)} on the host`);
    console.log(`over the bus: ${gigabytes(step.bytes_to_device)} to the device, ${gigabytes(step.bytes_from_device)} from it`);
    const isSound = machine.isStandIn || (step.grad_norm > 0 && step.logprob_gap < 0.05);
    machine.check(
      step.optimizer_updates > 0 && isSound,
      `the gradient has the norm ${step.grad_norm}; sampler and trainer differ by ${step.logprob_gap}`,
    );
    return;
  }
}
