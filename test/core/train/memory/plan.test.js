// The plan's rules, on small graphs. test/slow/memory.test.js has larger ones.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { temporaryFolder } from '../../../support/golden.js';
import { planFor } from '../../../support/memory-plan.js';
import { writeModelFiles } from '../../../support/published-models.js';

const root = temporaryFolder(t);
const cpu = (size, rest) => ({ device: 'cpu', host: size * 1e9, ...rest });
const SIZES = { hidden_size: 576, intermediate_size: 1536, num_hidden_layers: 2, num_attention_heads: 9, vocab_size: 151_936 };
const wide = writeModelFiles(join(root, 'wide'), { config: { model_type: 'llama', max_position_embeddings: 32_768, ...SIZES } });
const pocketFile = (name) => JSON.parse(readFileSync(join(packageRoot, 'models/pocket-base', name), 'utf8'));
const pocket = writeModelFiles(join(root, 'pocket'), { config: pocketFile('config.json'), images: pocketFile('preprocessor_config.json') });

t.test("a tiny model's plan does not name the machine's memory as its need, and saves no memory on a laptop", async (t) => {
  const { text, memory } = await planFor(pocket, ['policy.train_micro_batch_size=96'], cpu(8));
  t.match(text, /^memory: one sample at a time takes \d+\.\d MB, of 8.0 GB/);
  t.notMatch(text, 'up to');
  t.strictSame(memory, { recompute: false, chunks: undefined, fusedAttention: undefined });
});

t.test('chunks are taken when one sample of an assumed length, or two of a stated one, leave too little room', async (t) => {
  const plan = (size, ...overrides) => planFor(wide, ['lora=standard', ...overrides], cpu(size), 'text');
  const isChunked = async (...args) => (await plan(...args)).memory.chunks !== undefined;
  const single = ['policy.generation_batch_size=1', 'policy.train_micro_batch_size=1'];
  const least = (await plan(1000, ...single)).bytes.host / 1e9;
  const several = [single[0], 'policy.train_micro_batch_size=8'];
  t.equal(await isChunked((1.01 * least) / 0.8, ...several), false);
  t.equal(await isChunked((1.01 * least) / 0.8, ...several, 'policy.max_total_sequence_length=1032'), true);
  t.equal(await isChunked(1.01 * least, ...single), true, 'the last fifth is left to the env and the system');
});

t.test('however much memory there is, a pass has fewer than 2³¹ logits at once', async (t) => {
  const plan = (length) =>
    planFor(wide, [`policy.generation.max_new_tokens=${length}`, 'policy.train_micro_batch_size=2'], cpu(1e6), 'text');
  const { memory, limits } = await plan(1024);
  t.equal(memory.chunks, undefined);
  t.ok((limits.passTokens / limits.replyWeight) * SIZES.vocab_size <= 2 ** 31);
  t.ok((await plan(14_200)).memory.chunks, 'a reply that has more by itself is taken in chunks');
});

t.test('a stated length holds no more screenshots than the agent shows', async (t) => {
  const textFor = async (agent) => (await planFor(pocket, ['policy.max_total_sequence_length=256'], cpu(8), 'screenshot', agent)).text;
  t.match(await textFor({}), /256 tokens with 10 screenshots/);
  t.match(await textFor({ maxScreenshots: 1 }), /256 tokens with 1 screenshot\n/);
  const { text } = await planFor(pocket, ['policy.max_total_sequence_length=256', 'grpo.max_rollout_turns=3'], cpu(8));
  t.match(text, /256 tokens with 3 screenshots/, 'nor more than an episode has turns');
});

t.test('a refusal says why no GPU is in use', async (t) => {
  const overrides = ['policy.max_total_sequence_length=32', 'policy.from_scratch=true'];
  t.match(await planFor(pocket, overrides, cpu(0.1, { remark: 'not CUDA: no driver' })), { fits: false, text: 'not CUDA: no driver' });
});
