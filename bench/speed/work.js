// The work of each row. Both sides get it as one JSON file, a job.
import { copyFileSync, existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import times from 'lodash/times.js';
import { Random } from '#core/base/random.js';
import { openModel } from '#core/model/hub/open.js';

const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const VISION_MODEL = 'HuggingFaceTB/SmolVLM-256M-Instruct';
/** The model as good as never writes it, so as the only end token it makes every reply run to its full length. */
const END_TOKEN = '<jupyter_script>';

export const LORA = {
  rank: 16,
  alpha: 32,
  targetModules: ['q_proj', 'k_proj', 'v_proj', 'o_proj', 'gate_proj', 'up_proj', 'down_proj'],
};

/** `microBatch`: the replies in one training pass. Each side's pass then holds about a thousand tokens, or fewer. */
export const SIZES = {
  agent_step: { prompts: 4, rollouts: 8, promptTokens: 512, newTokens: 32, microBatch: { recipe: 8, peer: 2 } },
  plain_step: { prompts: 4, rollouts: 2, promptTokens: 32, newTokens: 256, microBatch: { recipe: 4, peer: 4 } },
  multi_turn: { episodes: 8, turns: 10, observationTokens: 16, replyTokens: 8, microBatch: { recipe: 20, peer: 8 } },
  vision_step: { prompts: 4, rollouts: 8, turns: 3, screens: true, promptTokens: 128, newTokens: 8, microBatch: { recipe: 24, peer: 4 } },
  long_episode: { episodes: 8, turns: 30, observationTokens: 16, newTokens: 8 },
  overlap: { prompts: 8, rollouts: 8, turns: 10, waits: [0.1, 3], promptTokens: 32, newTokens: 4, microBatch: { recipe: 80 } },
  decode: { promptTokens: 8, newTokens: 32 },
  start_up: { prompts: 1, rollouts: 2, promptTokens: 32, newTokens: 8, microBatch: { recipe: 2, peer: 2 } },
  scaling: { prompts: 4, rollouts: 8, promptTokens: 32, newTokens: 4, microBatch: { recipe: 8 } },
};

const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** Makes a folder of the model with its own end token, and with `template` if there is one. Gives its vocabulary. */
async function writeEndless(files, dir, template) {
  mkdirSync(dir);
  symlinkSync(realpathSync((await files.weights())[0]), join(dir, 'model.safetensors'));
  const copied = ['tokenizer.json', 'preprocessor_config.json', 'processor_config.json', 'chat_template.json'];
  for (const name of copied.filter((name) => existsSync(join(files.dir, name)))) copyFileSync(join(files.dir, name), join(dir, name));
  const { vocab } = readJson(dir, 'tokenizer.json').model;
  const tokenizer = { ...readJson(files.dir, 'tokenizer_config.json'), eos_token: END_TOKEN, ...(template && { chat_template: template }) };
  writeFileSync(join(dir, 'tokenizer_config.json'), JSON.stringify(tokenizer));
  const endless = (config) => config && { ...config, eos_token_id: vocab[END_TOKEN] };
  writeFileSync(join(dir, 'config.json'), JSON.stringify({ ...endless(files.config), text_config: endless(files.config.text_config) }));
  return vocab;
}

export class Work {
  static async create(dir, shrink) {
    const [files, model] = [await openModel(MODEL), join(dir, 'model')];
    const vocab = await writeEndless(files, model, '{% for message in messages %}{{ message.content }}{% endfor %}');
    return new Work(model, files.config, Object.entries(vocab).filter(([word]) => /^Ġ[a-z]{4,}$/.test(word)).slice(0, 2000), shrink);
  }

  constructor(model, config, words, shrink) {
    Object.assign(this, { model, config, words, shrink });
  }

  length(tokens) {
    return Math.max(2, Math.round(tokens / this.shrink));
  }

  /** Random words, a token each. */
  passage(tokens, ...key) {
    const random = new Random('bench', ...key);
    const words = times(this.length(tokens), () => random.pick(this.words));
    return { text: words.map(([word]) => word.replace('Ġ', ' ')).join(''), tokens: words.map(([, id]) => id) };
  }

  job(kind, fields) {
    return { kind, model: this.model, lora: LORA, ...fields };
  }

  step({ prompts, promptTokens, newTokens, ...rest }) {
    const passages = times(prompts, (index) => this.passage(promptTokens, 'prompt', index));
    return this.job('step', { ...rest, prompts: passages, newTokens: this.length(newTokens) });
  }

  /** A screen is one tile of 64 tokens, and the tower is frozen. */
  async visionStep(size) {
    const model = `${this.model}-vision`;
    await writeEndless(await openModel(VISION_MODEL), model);
    const images = { do_image_splitting: false, size: { longest_edge: 512 } };
    return { ...this.step(size), model, images, longest: 512, lora: { ...LORA, frozen: ['*vision_model*'] } };
  }

  episodes({ episodes, turns, observationTokens, newTokens }) {
    const observe = (episode) => times(this.length(turns), (turn) => this.passage(observationTokens, 'observation', episode, turn).tokens);
    return this.job('episodes', { observations: times(episodes, observe), newTokens: this.length(newTokens) });
  }

  /** Each turn is a sample, whose prompt is the episode so far. */
  gradient({ episodes, turns, observationTokens, replyTokens, microBatch }) {
    const samples = times(episodes, (episode) => {
      const history = [];
      return times(turns, (turn) => {
        history.push(...this.passage(observationTokens, 'observation', episode, turn).tokens);
        const [prompt, reply] = [[...history], this.passage(replyTokens, 'reply', episode, turn).tokens];
        history.push(...reply);
        return { prompt, reply, advantage: episode % 2 === 0 ? 1 : -0.5 };
      });
    });
    return this.job('gradient', { samples: samples.flat(), microBatch });
  }

  decode({ promptTokens, newTokens }, batches) {
    const prompts = batches.map((rows) => times(rows, (row) => this.passage(promptTokens, 'decode', row).tokens));
    return this.job('decode', { batches: prompts, newTokens: this.length(newTokens) });
  }

  /** The multiplications and additions of a step's training in its products with weights. Attention and all else are left out. */
  trainingFlops({ prompts, rollouts, newTokens }) {
    const { hidden_size: width, intermediate_size: wide, num_hidden_layers: layers, vocab_size: vocabulary } = this.config;
    const narrow = (width * this.config.num_key_value_heads) / this.config.num_attention_heads;
    // A frozen matrix is multiplied on the way forward and back; an adapter also for its own gradient.
    const linear = ([inputs, outputs]) => 4 * inputs * outputs + 6 * LORA.rank * (inputs + outputs);
    const sum = (...shapes) => shapes.reduce((total, shape) => total + linear(shape), 0);
    const before = sum([width, width], [width, narrow], [width, narrow]);
    const after = sum([width, width], [width, wide], [width, wide], [wide, width]);
    const replied = prompts.length * rollouts * (newTokens - 1);
    const [tokens, outputs] = [prompts.length * prompts[0].tokens.length + replied, prompts.length + replied];
    return tokens * (layers * before + (layers - 1) * after) + outputs * (after + 4 * width * vocabulary);
  }
}
