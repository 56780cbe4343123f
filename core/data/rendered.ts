// A prompt that has been through a chat template already. As a user's message it would go through a second one.
import type { Json } from '../train/types.js';
import { refuseRow } from './fields.js';
import type { Origin } from './images.js';

/** ChatML, as Qwen's and SmolLM's templates write it. The last turn may be open. */
const CHATML_TURN = /\s*<\|im_start\|>(system|user|assistant)(?:\r?\n|$)((?:(?!<\|im_(?:start|end)\|>)[^])*)(<\|im_end\|>\s*|$)/gy;
const OPENING = /^\s*(<[|｜][^<>\s]+[|｜]>|<s>|<bos>|<start_of_turn>|\[INST\])/;
const ASSISTANT_HEADER = /[|｜>]\s*assistant|\[\/INST\]|<start_of_turn>model/i;

/** The messages that `text` was rendered from. Undefined for plain text. */
export function renderedChat(text: string, origin: Origin, field: string): Json[] | undefined {
  const opening = OPENING.exec(text)?.[1];
  if (opening === undefined) return undefined;
  const turns = [...text.matchAll(CHATML_TURN)];
  if (turns.map(([whole]) => whole).join('') === text) {
    const isHeader = ([, role, content, end]: RegExpMatchArray): boolean => role === 'assistant' && content === '' && end === '';
    return turns.filter((turn) => !isHeader(turn)).map(([, role, content]) => ({ role: role!, content: content! }));
  }
  if (!ASSISTANT_HEADER.test(text)) return undefined;
  const finding = `${field} has been through a chat template already: it starts with the special token ${opening}`;
  return refuseRow(origin, finding, "give the question alone, or a list of messages; the model's own template is applied to it");
}
