// The published chat templates that TRL ships, against transformers, on generated chats. test/oracle/replies.py makes both.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { readJson, temporaryFolder } from '../support/golden.js';
import { assertSameReplies } from '../support/taught.js';

const python = process.env.RECIPE_PYTHON;
const skip = !python && 'set RECIPE_PYTHON to a Python that has test/oracle/requirements.txt';
const script = fileURLToPath(new URL('../oracle/replies.py', import.meta.url));

t.setTimeout(600_000);

t.test("prompts and taught replies have transformers' ids, and each call parses back", { skip, timeout: 600_000 }, async (t) => {
  const out = temporaryFolder(t);
  execFileSync(python, ['-B', script, out], { env: { ...process.env, HF_HUB_OFFLINE: '1' } });
  for (const { name, dir, kwargs, cases } of readJson(join(out, 'suites.json'))) {
    const chat = await loadChatFormat(await openModel(dir), { chatTemplateKwargs: kwargs });
    await t.test(`${name} ${JSON.stringify(kwargs)}`, { timeout: 120_000 }, (t) => assertSameReplies(t, chat, cases));
  }
});
