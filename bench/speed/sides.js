// Starts each side's process for a job.
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/programs.js';
import { Contender } from './contender.js';

const HERE = join(root, 'bench', 'speed');
/** As recipe's backend sets its own heap. With glibc's defaults, PyTorch can spend half of a step on page faults. */
const PEER_HEAP = { GLIBC_TUNABLES: `glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=${2 ** 40}` };

function recipeOf(job) {
  const { model, lora, prompts, rollouts, turns, newTokens, longest, images, microBatch, device = 'cpu', threads, output } = job;
  return {
    recipe: 1,
    run: { dir: output },
    grpo: {
      max_num_steps: job.steps ?? 1000,
      num_prompts_per_step: prompts.length,
      num_generations_per_prompt: rollouts,
      val_at_start: false,
      val_at_end: false,
      // A reset is where this side waits for its turn.
      env_timeout: 86_400,
    },
    policy: {
      model_name: model,
      train_micro_batch_size: microBatch.recipe,
      // Without it, memory is planned for samples as long as the model's context.
      max_total_sequence_length: longest ?? (2 * Math.max(prompts[0].tokens.length, newTokens) + newTokens) * (turns ?? 1),
      ...(images && { image_processor_kwargs: images }),
      generation: { max_new_tokens: newTokens, temperature: 1 },
    },
    env: 'bench',
    agent: 'bench',
    reward: 'bench',
    ...(turns && { sampler: 'bench' }),
    kl: 'none',
    lora: { plugin: 'standard', rank: lora.rank, alpha: lora.alpha, target_modules: lora.targetModules, exclude_modules: lora.frozen },
    optimizer: { plugin: 'adamw', lr: 1e-6 },
    backend: { plugin: 'onnx', device, threads },
  };
}

export class Sides {
  constructor(scratch, python, threads) {
    Object.assign(this, { scratch, python, threads });
  }

  start(name, given, command, variables) {
    const dir = mkdtempSync(join(this.scratch, `${given.kind}-`));
    const job = { output: join(dir, 'output'), adapter: join(this.scratch, 'adapter'), threads: this.threads, ...given };
    writeFileSync(join(dir, 'job.json'), JSON.stringify(job));
    const [program, ...args] = command(job, dir);
    const env = { ...process.env, ...variables, BENCH_JOB: join(dir, 'job.json'), HF_HUB_OFFLINE: '1' };
    // Or the peer might compile its libraries at every start.
    delete env.PYTHONDONTWRITEBYTECODE;
    return Object.assign(new Contender(name, program, args, { cwd: HERE, env }), { output: job.output });
  }

  /** A whole step is the real command. Every reply is cut on purpose. */
  recipe(given) {
    return this.start('recipe', given, (job, dir) => {
      if (job.kind !== 'step') return [process.execPath, 'policy.js'];
      writeFileSync(join(dir, 'bench.yaml'), JSON.stringify(recipeOf(job)));
      const program = join(job.root ?? root, 'dist', 'bin', 'recipe.js');
      return [process.execPath, program, 'run', join(dir, 'bench.yaml'), '~guard.truncation', ...(job.overrides ?? [])];
    });
  }

  peer(job) {
    return this.start('the peer', job, () => [this.python, 'peer.py'], PEER_HEAP);
  }

  /** A job that the peer answers once. */
  async ask(job) {
    const peer = this.peer(job);
    const answer = await peer.answer();
    await peer.stop();
    return { ...answer, output: peer.output };
  }
}

export function metricsOf({ output }) {
  return readFileSync(join(output, 'metrics.jsonl'), 'utf8').trimEnd().split('\n').map((line) => JSON.parse(line));
}
