import get from 'lodash/get.js';
import pickBy from 'lodash/pickBy.js';
import { lastUserText, storedMessages, textOf, toolsOf, unpacked, type StoredMessage } from '../../../core/data/chat.js';
import { fieldOf, refuseRow } from '../../../core/data/fields.js';
import { imageSource, imageSources, type Origin } from '../../../core/data/images.js';
import type { Row } from '../../../core/data/rows.js';
import { isJsonObject } from '../../../core/hub/folder.js';
import type { Action, Json, Observation, Task } from '../../../core/train/types.js';
import { actionOf } from './actions.js';

/** An observation with its images named, and what was done about it: a reply as it is, or an action for the agent to put into words. */
export type Shown = Omit<Observation, 'screenshot' | 'messages'> & {
  readonly screenshot?: string;
  readonly messages?: readonly StoredMessage[];
  readonly response: string | Action;
};

export interface Demonstration {
  readonly place: string;
  readonly turns: readonly Shown[];
  /** The task of an episode that a run recorded. */
  readonly recorded?: Pick<Task, 'template' | 'id'>;
}

type Fields = Readonly<Record<string, Json | undefined>>;

const TURN_FORM = 'write a turn as {"screenshot": "1.png", "reply": "…"}';

/** Each of the assistant's messages is one demonstration, prompted by all that comes before it, unless it has OpenAI's `weight: 0`. */
function ofChat(row: Row, origin: Origin): Demonstration[] {
  const { images, image, tools } = row.value;
  const given = unpacked(fieldOf(row, 'messages')[1])!;
  const messages = storedMessages(given, imageSources(unpacked(images ?? image), origin, 'images'), origin, 'messages');
  const found = messages.flatMap((message, index): Demonstration[] => {
    if (message.role !== 'assistant' || index === 0 || get(given, [index, 'weight']) === 0) return [];
    const [before, response] = [messages.slice(0, index), textOf(message)];
    if (response.trim() === '') refuseRow(row, `messages[${index}] is an empty reply`, 'fill it in, or remove it');
    const turn = { instruction: lastUserText(before), messages: before, ...(tools && { tools: toolsOf(tools, origin) }), response };
    return [{ place: `${row.place} messages[${index}]`, turns: [turn] }];
  });
  return found.length > 0 ? found : refuseRow(row, "has no assistant's message to learn from", 'end the chat with the reply to teach');
}

const isElement = (element: unknown): boolean =>
  isJsonObject(element) && Number.isInteger(element.id) && typeof element.kind === 'string' && typeof element.text === 'string';

/** `instruction`, `messages` and `tools` hold until a later turn gives others. */
function ofTurn(turn: Fields, earlier: Partial<Shown>, origin: Origin, where: string): Shown {
  const checked = <T>(name: string, what: string, fits: (value: Json) => boolean): T | undefined => {
    const value = turn[name] ?? undefined;
    return value === undefined || fits(value) ? (value as T) : refuseRow(origin, `${where}.${name} is not ${what}`, TURN_FORM);
  };
  const isText = (value: Json): boolean => typeof value === 'string';
  const listOf = (fits: (item: Json) => boolean) => (value: Json) => Array.isArray(value) && value.every(fits);
  const reply = checked<string>('reply', 'text', isText);
  if (reply === undefined && turn.action == null) refuseRow(origin, `${where} has neither a reply nor an action`, TURN_FORM);
  const shown: Shown = {
    instruction:
      checked<string>('instruction', 'text', isText) ??
      earlier.instruction ??
      refuseRow(origin, 'has no instruction', 'say what the task is'),
    text: checked('text', 'text', isText),
    elements: checked('elements', 'a list of {id, kind, text}', listOf(isElement)),
    results: checked('results', 'a list of texts', listOf(isText)),
    screenshot: turn.screenshot == null ? undefined : imageSource(turn.screenshot, origin, `${where}.screenshot`),
    messages: turn.messages == null ? earlier.messages : storedMessages(turn.messages, [], origin, `${where}.messages`),
    tools: turn.tools == null ? earlier.tools : toolsOf(turn.tools, origin),
    response: reply ?? actionOf(turn.action!, origin, `${where}.action`),
  };
  return pickBy(shown, (value) => value !== undefined) as Shown;
}

function ofEpisode(row: Row, origin: Origin): Demonstration {
  if (row.value.redacted === true) {
    const remedy = 'put the text back and remove "redacted", or record the run again without that secret';
    refuseRow(row, 'has *** where its run hid a secret, such as the value of a variable named …_KEY or …_PASSWORD', remedy);
  }
  const [given, { instruction, tools }] = [unpacked(fieldOf(row, 'turns')[1]), row.value];
  if (!Array.isArray(given) || given.length === 0) return refuseRow(row, 'turns is not a list of turns', TURN_FORM);
  const turns: Shown[] = [];
  for (const [index, turn] of given.entries()) {
    if (!isJsonObject(turn)) return refuseRow(row, `turns[${index}] is not an object`, TURN_FORM);
    const fields = index === 0 ? { instruction, tools, ...pickBy(turn, (value) => value !== null) } : turn;
    turns.push(ofTurn(fields as Fields, turns.at(-1) ?? {}, origin, `turns[${index}]`));
  }
  const { template, id } = isJsonObject(row.value.task) ? row.value.task : ({} as Fields);
  return { place: row.place, turns, ...(typeof template === 'string' && typeof id === 'string' && { recorded: { template, id } }) };
}

export function demonstrationsOf(row: Row, file: string): Demonstration[] {
  const origin = { place: row.place, file };
  return fieldOf(row, 'turns', 'messages')[0] === 'turns' ? [ofEpisode(row, origin)] : ofChat(row, origin);
}
