// A checkpoint records a sample of the prompt that it was trained with, so that a run can warn when it has changed: a policy that meets
// another prompt often stops keeping to the reply format.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hashOfText } from '../../base/disk.js';
import { Random } from '../../base/random.js';
import type { Prompt } from '../../model/chat/messages.js';
import { imageFromRgb } from '../../model/images/image.js';
import type { Observation, Turn } from '../../plugin/domain.js';
import { checkedMessages } from '../../plugin/return-values.js';
import type { Trainer } from '../../plugin/trainer.js';
import { promptText } from '../folder/episodes.js';
import { CHECKPOINT_RECORD, readCheckpoint, type Fingerprint } from './checkpoint.js';

const SIDE = 64;
const SHOWN_CHARACTERS = 60;

function probe(step: number, hasScreenshot: boolean): Observation {
  const random = new Random('probe', step);
  const pixels = Uint8Array.from({ length: SIDE * SIDE * 3 }, () => 256 * random.next());
  return {
    instruction: '<task>',
    text: `<text ${step}>`,
    elements: [{ id: 1, kind: 'button', text: `<element ${step}>` }],
    screenshot: hasScreenshot ? imageFromRgb(SIDE, SIDE, pixels) : undefined,
    messages: [{ role: 'user', content: '<task>' }],
    results: step > 1 ? ['<result>'] : undefined,
  };
}

/** The prompt of the second turn of a made-up episode. Undefined for an agent that can make nothing of it. */
export async function promptFingerprint({ slots: { agent }, policy: { chat } }: Trainer): Promise<Fingerprint | undefined> {
  const [first, second] = [1, 2].map((step) => probe(step, agent.observes.includes('screenshot'))) as [Observation, Observation];
  const promptOf = async (observation: Observation, history: readonly Turn[]): Promise<Prompt> =>
    chat.prompt(await checkedMessages(agent.messages(observation, history), { plugin: 'the agent' }));
  try {
    const reply = { tokens: chat.reply('<reply>'), logprobs: [], text: '<reply>', finish: 'end' } as const;
    const turn = { observation: first, prompt: await promptOf(first, []), reply, action: { type: 'back' } } as const;
    const text = promptText(await promptOf(second, [turn]), chat);
    return { sha256: hashOfText(text), text };
  } catch {
    return undefined;
  }
}

/** Undefined if `dir` is no checkpoint, or was trained with this prompt. */
export function promptMismatch(dir: string, now: Fingerprint | undefined): string | undefined {
  const then = existsSync(join(dir, CHECKPOINT_RECORD)) ? readCheckpoint(dir).record.prompt : undefined;
  if (!now || !then || now.sha256 === then.sha256) return undefined;
  let at = 0;
  while (at < now.text.length && now.text[at] === then.text[at]) at++;
  const from = Math.max(0, at - SHOWN_CHARACTERS / 3);
  const around = ({ text }: Fingerprint): string => JSON.stringify(text.slice(from, from + SHOWN_CHARACTERS));
  return [
    `the prompt is not the one that ${dir} was trained with, so replies may not parse`,
    `then: ${around(then)}`,
    `now:  ${around(now)}`,
    'unless that is meant, give both the same agent settings and policy.tokenizer',
  ].join('\n  ');
}
