// A batch of episodes as the keyword arguments that TRL gives a reward function: a list for each, with an item for each episode.
import type { Episode, Json } from 'recipe-rl';
import { columnsOf, completionMessages, promptMessages } from 'recipe-rl/plugins/reward/shared/transcript.js';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';

export type Columns = Record<string, Json[]>;

/** TRL hands none of these columns on. */
const RESERVED = new Set(['prompt', 'completion', 'completion_ids']);

/** Where a record lacks a field that another has, its item is null. */
export function byColumn(records: readonly Readonly<Record<string, Json>>[]): Columns {
  const names = [...new Set(records.flatMap((record) => Object.keys(record)))].filter((name) => !RESERVED.has(name));
  return Object.fromEntries(names.map((name) => [name, records.map((record) => (Object.hasOwn(record, name) ? record[name]! : null))]));
}

/** As in TRL, the row's prompt decides. A table's cell holds a chat as JSON. */
function isChat(episode: Episode, promptField: string): boolean {
  const written = valueAt({ value: columnsOf(episode) }, promptField);
  const [first, ...others] = promptMessages(episode);
  const isList = Array.isArray(written) || (typeof written === 'string' && /^\s*\[\s*\{/.test(written));
  return isList || others.length > 0 || typeof first?.content !== 'string' || episode.task.maxSteps > 1;
}

function promptText(episode: Episode): string {
  const parts = promptMessages(episode).flatMap(({ content }) => (typeof content === 'string' ? { text: content } : content));
  return (parts as { text?: string }[]).flatMap(({ text }) => text ?? []).join('\n');
}

function completionText({ turns, verdict }: Episode): string {
  return verdict?.answer ?? turns.at(-1)?.reply.text ?? '';
}

/** One batch is all texts or all chats, since a function looks at its first completion to tell. */
export function trlColumns(episodes: readonly Episode[], conversational: boolean | null, promptField: string): Columns {
  const asChats = conversational ?? episodes.some((episode) => isChat(episode, promptField));
  return {
    ...byColumn(episodes.map(columnsOf)),
    prompts: asChats ? episodes.map(promptMessages) : episodes.map(promptText),
    completions: asChats ? episodes.map(completionMessages) : episodes.map(completionText),
    completion_ids: episodes.map(({ turns }) => turns.flatMap(({ reply }) => reply.tokens)),
  };
}
