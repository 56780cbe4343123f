import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadChatFormat } from '#core/model/chat/format.js';

export const goldenDir = fileURLToPath(new URL('../oracle/golden/chat/', import.meta.url));

export function readGolden(...path) {
  return JSON.parse(readFileSync(join(goldenDir, ...path), 'utf8'));
}

/** Compares a model's prompts with what test/oracle/chat.py recorded from transformers. */
export async function assertSameChats(t, files, { chats }) {
  const plain = await loadChatFormat(files);
  for (const { messages, kwargs, ids, decoded } of chats) {
    const chat = Object.keys(kwargs).length > 0 ? await loadChatFormat(files, { chatTemplateKwargs: kwargs }) : plain;
    const { tokens } = await chat.prompt(messages);
    const name = `${messages.length} messages ending ${JSON.stringify(messages.at(-1).content.slice(0, 24))} ${JSON.stringify(kwargs)}`;
    t.strictSame({ ids: tokens, decoded: chat.decode(tokens) }, { ids, decoded }, name);
  }
}
