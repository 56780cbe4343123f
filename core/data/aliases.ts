// The aliases by which one question is known in a data set, in demonstrations of it, and under another system prompt or template.
import { textOf, type StoredMessage } from './chat.js';
import { imageDigest } from './images.js';

/** Letter case and white space make no other question. */
export function questionAlias(text: string, images: readonly string[] = []): string {
  return JSON.stringify([text.normalize('NFKC').toLowerCase().split(/\s+/).filter(Boolean).join(' '), ...images]);
}

/** Of the whole prompt, of what the user says in it, and of each of `others`, all with the prompt's images. */
export async function chatAliases(messages: readonly StoredMessage[], ...others: string[]): Promise<string[]> {
  const parts = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  // An image that cannot be read is named when the tasks are checked.
  const images = await Promise.all(parts.flatMap((part) => (part.type === 'image' ? imageDigest(part.image).catch(() => part.image) : [])));
  const texts = [messages, messages.filter(({ role }) => role === 'user')].map((some) => some.map(textOf).join('\n'));
  return [...new Set([...texts, ...others])].map((text) => questionAlias(text, images));
}
