import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { loadRecipe } from '#core/recipe/load.js';
import { vocabulary } from '#plugins/env/pocket/lexicon.js';
import { builtins } from '#plugins/index.js';

const files = await openModel('bundled:pocket-base');
const chat = await loadChatFormat(files);

t.test("the committed model's settings and tokenizer are those that pocket's lexicon gives", async (t) => {
  const dir = t.testdir();
  execFileSync(process.execPath, [join(packageRoot, 'recipes/pocket-base/describe-model.js'), dir]);
  const read = (...path) => readFileSync(join(...path), 'utf8').replaceAll('\r\n', '\n');
  for (const name of readdirSync(dir)) t.ok(read(files.dir, name) === read(dir, name), name);
});

t.test('it is small, with a context of 8,192', async (t) => {
  t.equal((await files.weights()).length, 1);
  t.ok(readdirSync(files.dir).reduce((bytes, name) => bytes + statSync(join(files.dir, name)).size, 0) < 10e6);
  t.equal(files.config.text_config.max_position_embeddings, 8192);
});

t.test('a word is one token, and any text encodes', async (t) => {
  t.strictSame(
    vocabulary().filter((word) => chat.reply(word).length !== 2),
    [],
  );
  t.equal(chat.reply('tap 875 313').length, 4);
  const text = 'type Ünïcödé 🙂 龘\t<|end|> Anna给';
  t.equal(chat.decode(chat.reply(text)), text);
});

t.test('the base is trained on demonstrations alone, with the prompt that GRPO uses', async (t) => {
  const base = await loadRecipe('pocket-base', [], { plugins: builtins });
  const grpo = await loadRecipe('mobilegym-sim2real', [], { plugins: builtins });
  for (const { name, config } of base.stages) {
    t.strictSame([config.objective.plugin, config.env.train, config.agent], ['sft', 'lessons', grpo.config.agent], name);
  }
});
