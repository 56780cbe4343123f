import { lastSpan, normalizeAnswer, wordsOf } from '../data/answers.js';
import type { Commission, Passage } from './types.js';

/** What was said and found in an episode. */
export interface Transcript {
  /** Each turn's text beside its calls; empty for a reply that was cut or did not parse. */
  readonly replies: readonly string[];
  /** Valid searches that were carried out. */
  readonly searches: number;
  /** Calls that were not valid searches, or came too late to be carried out. */
  readonly faultyCalls: number;
  readonly found: readonly Passage[];
}

export interface Proposal {
  readonly question: string;
  readonly answer: string;
  /** The answer is yes or no, or stands in the passage or in what was found. */
  readonly grounded: boolean;
  /** Each from 0 to 1. */
  readonly terms: { readonly think: number; readonly tool: number; readonly answer: number };
  /** F = (1 + think + tool + answer) / 4 */
  readonly format: number;
}

export function lastTagged({ replies }: Transcript, tag: string): string | undefined {
  return replies.map((reply) => lastSpan(reply, tag)).findLast((span) => span !== undefined);
}

function opensWithThought(reply: string): boolean {
  return reply.trimStart().startsWith('<think>') && reply.includes('</think>');
}

/** A dash or an article alone would be found in almost any passage. */
function hasWords(text: string | undefined): text is string {
  return /[\p{L}\p{N}]/u.test(normalizeAnswer(text ?? ''));
}

function brevity(answer: string): number {
  const words = wordsOf(answer).length;
  return words <= 5 ? 1 : words <= 10 ? 0.5 : 0;
}

/** Dr. Zero's format score. Undefined, and so worth 0, without a question and an answer, or when the question holds its answer. */
export function judgeProposal(transcript: Transcript, { hops, ...passage }: Commission): Proposal | undefined {
  const [question, answer] = [lastTagged(transcript, 'question'), lastTagged(transcript, 'answer')];
  if (!hasWords(question) || !hasWords(answer)) return undefined;
  const normal = normalizeAnswer(answer);
  if (normalizeAnswer(question).includes(normal)) return undefined;

  const { replies, searches, faultyCalls, found } = transcript;
  const searched = searches > 0 && faultyCalls === 0;
  const evidence = [passage, ...(searched ? found : [])].map(({ title, text }) => normalizeAnswer(`${title} ${text}`));
  const grounded = normal === 'yes' || normal === 'no' || evidence.some((text) => text.includes(normal));
  const terms = {
    think: replies.filter(opensWithThought).length / replies.length,
    tool: searched ? Math.min((1 + searches) / hops, 1) : Number(hops === 1),
    answer: grounded ? brevity(normal) : 0,
  };
  return { question, answer, grounded, terms, format: (1 + terms.think + terms.tool + terms.answer) / 4 };
}
