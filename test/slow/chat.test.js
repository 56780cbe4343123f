import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { assertSameChats, readGolden } from '../support/chat-golden.js';

const files = await openModel('HuggingFaceTB/SmolLM2-135M-Instruct');
const expected = readGolden('smollm2.json');

await t.test("SmolLM2's prompts are transformers'", (t) => assertSameChats(t, files, expected));

await t.test('text that spells its special tokens stays text', async (t) => {
  const chat = await loadChatFormat(files);
  t.strictSame([...chat.endTokens], [2]);
  t.strictSame(chat.reply(expected.plain.text), [...expected.plain.ids, 2]);
});
