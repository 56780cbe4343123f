// A row as demonstrations. One with `turns` is an episode, and is read here; any other is a chat.
import pickBy from 'lodash/pickBy.js';
import type { Json } from 'recipe-rl';
import { fieldOf, refuseRow, type Row } from 'recipe-rl/env';
import { isJsonObject } from 'recipe-rl/experimental';
import { storedMessages } from 'recipe-rl/plugins/shared/data/chat.js';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import { imageSource, type Origin } from 'recipe-rl/plugins/shared/data/images.js';
import { toolsOf, unpacked, withExactTools } from 'recipe-rl/plugins/shared/data/tools.js';
import { actionOf, isText } from './actions.js';
import { ofChat } from './chats.js';
import type { Demonstration, Shown } from './demonstration.js';

type Fields = Readonly<Record<string, Json | undefined>>;

const TURN_FORM = 'write a turn as {"screenshot": "1.png", "reply": "…"}';

const isElement = (element: unknown): boolean =>
  isJsonObject(element) && Number.isInteger(element.id) && typeof element.kind === 'string' && typeof element.text === 'string';

/** `instruction`, `messages` and `tools` hold until a later turn gives others. */
function ofTurn(turn: Fields, earlier: Partial<Shown>, origin: Origin, where: string): Shown {
  const checked = <T>(name: string, what: string, fits: (value: Json) => boolean): T | undefined => {
    const value = turn[name] ?? undefined;
    return value === undefined || fits(value) ? (value as T) : refuseRow(origin, `${where}.${name} is not ${what}`, TURN_FORM);
  };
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
    messages: turn.messages == null ? earlier.messages : storedMessages(turn.messages, {}, origin, `${where}.messages`),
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
  const [given, instruction, tools] = [unpacked(fieldOf(row, 'turns')[1]), valueAt(row, 'instruction'), valueAt(row, 'tools')];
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

export function demonstrationsOf(given: Row, file: string): Demonstration[] {
  const [row, origin] = [withExactTools(given), { place: given.place, file }];
  return valueAt(row, 'turns') ? [ofEpisode(row, origin)] : ofChat(row, origin);
}
