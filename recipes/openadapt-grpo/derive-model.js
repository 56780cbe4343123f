// Writes models/pocket-thought: pocket-base, with a token for each fixed piece of the thought_action agent's text. Nothing is trained.
// Run it after a change to that text or to pocket-base.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import { packageRoot } from '#core/base/paths.js';
import { Random } from '#core/base/random.js';
import { listTensors, readTensor, writeTensors } from '#core/tensor/safetensors.js';
import { GOAL, HISTORY, REQUEST, systemPrompt, THOUGHTS } from '#plugins/agent/thought_action/index.js';
import { COLUMNS, ROWS } from '#plugins/env/pocket/view.js';

const base = join(packageRoot, 'models/pocket-base');
const dir = process.argv[2] ?? join(packageRoot, 'models/pocket-thought');

function coordinates(cells, after) {
  return range(cells).map((cell) => [` ${Math.round(((cell + 0.5) / cells) * 1000)}`, ((cell + 0.5) / cells).toFixed(2) + after]);
}

/** These keep their embeddings under a new spelling. */
const RESPELLED = new Map([
  ['You operate a phone.', systemPrompt('call')],
  ['[Task] ', GOAL],
  ['tap', 'CLICK(x='],
  ['type ', 'TYPE(text="'],
  ['done', 'DONE()'],
  // The base finds a word's row at the token for x. With another token between x and y, it loses that skill.
  ...coordinates(COLUMNS, ', y='),
  ...coordinates(ROWS, ')'),
]);
/** These get random embeddings. */
const ADDED = [HISTORY, REQUEST, ...Object.values(THOUGHTS).map((thought) => `Thought: ${thought}\nAction: `), '")', 'WAIT()'];
const NUMBERING = range(1, 13).map((step) => `\n${step}. `);

function edit(name, change) {
  const content = JSON.parse(readFileSync(join(base, name), 'utf8'));
  change(content);
  writeFileSync(join(dir, name), `${JSON.stringify(content, null, 2)}\n`);
}

const tensors = new Map(listTensors(join(base, 'model.safetensors')).map((stored) => [stored.name, readTensor(stored)]));
const [name, { shape, data }] = [...tensors].find(([key]) => key.endsWith('embed_tokens.weight'));
const [known, width] = shape;
const added = [...ADDED, ...NUMBERING];
const random = new Random('pocket-thought');
const rows = range(added.length * width).map(() => (random.next() - 0.5) * 0.2);
tensors.set(name, { ...tensors.get(name), shape: [known + added.length, width], data: Float32Array.from([...data, ...rows]) });

cpSync(base, dir, { recursive: true });
writeTensors(join(dir, 'model.safetensors'), tensors, { dtype: 'bfloat16', metadata: { format: 'pt' } });
edit('config.json', (config) => (config.text_config.vocab_size += added.length));
edit('tokenizer.json', ({ added_tokens: tokens }) => {
  for (const [from, to] of RESPELLED) tokens.find(({ content }) => content === from).content = to;
  const word = tokens.at(-1);
  tokens.push(...added.map((content, index) => ({ ...word, id: known + index, content })));
});
