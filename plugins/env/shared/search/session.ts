// An episode with a search tool: the tool and its replies, the solver's verdict, and Dr. Zero's score for a proposed question.
import type { Action, EnvSession, Json, Observation, Task, Tool, ToolCall, Verdict } from 'recipe-rl';
import { exactMatch, normalizeAnswer } from 'recipe-rl/env';
import { lastSpan, wordsOf } from 'recipe-rl/plugins/shared/data/answers.js';
import { isProposerData, solverTask, type Passage, type Prompts, type ProposerData, type Question, type Retriever } from './tasks.js';

export const SEARCH_TOOL: Tool = {
  name: 'search',
  description: 'Looks up each query in the corpus, and returns the passages that match it best.',
  parameters: {
    type: 'object',
    properties: { query_list: { type: 'array', items: { type: 'string' }, description: 'One or more queries, each complete in itself.' } },
    required: ['query_list'],
  },
};

export function searchCall(query: string): ToolCall {
  return { name: SEARCH_TOOL.name, arguments: { query_list: [query] } };
}

/** Undefined unless the call is a valid search. */
export function queriesOf({ name, arguments: given }: ToolCall): string[] | undefined {
  const queries: unknown = (given as { query_list?: unknown } | null)?.query_list;
  const isValid = Array.isArray(queries) && queries.length > 0 && queries.every((query) => typeof query === 'string');
  return name === SEARCH_TOOL.name && isValid ? queries : undefined;
}

export function passageText({ title, text }: Passage): string {
  return `(Title: ${title})\n${text}`;
}

/** As Python's `json.dumps` writes it, which is what verl's search tool shows the model. */
function wrapped(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `{"result": ${JSON.stringify(text).replace(/[^ -~]/g, escape)}}`;
}

export const INVALID_CALL = wrapped('Error: the only tool is search, and its query_list must hold one or more strings.');

/** One call's reply, from the passages found for each of its queries. */
export function resultText(found: readonly (readonly Passage[])[]): string {
  const listed = (passages: readonly Passage[]): string =>
    passages.map((passage, index) => `Doc ${index + 1} ${passageText(passage)}`).join('\n\n') || 'No passage matches.';
  return wrapped(found.map(listed).join('\n---\n'));
}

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
export function judgeProposal(transcript: Transcript, { hops, ...passage }: ProposerData): Proposal | undefined {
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

const MAX_QUESTION_WORDS = 50;

/** In one pass, so that a value which spells a placeholder stays as it is. */
function filled(prompt: string, values: Readonly<Record<string, string>>): string {
  return prompt.replace(/\{(\w+)\}/g, (whole, name: string) => (Object.hasOwn(values, name) ? values[name]! : whole));
}

function instructionOf({ data }: Task, prompts: Prompts): string {
  if (isProposerData(data)) return filled(prompts.proposer, { hops: String(data.hops), passage: passageText(data) });
  return filled(prompts.solver, { question: (data as Question).question });
}

function solverVerdict(transcript: Transcript, { answers }: Question): Verdict {
  const answer = lastTagged(transcript, 'answer');
  const goal = answer !== undefined && exactMatch(answer, answers);
  return { goal, progress: Number(goal), sideEffects: [], facts: { answer: answer ?? null, answers, searches: transcript.searches } };
}

/** The score is the format's, the goal is a grounded answer, and `facts.task` is the question as a solver's task. */
function proposerVerdict(transcript: Transcript, task: Task): Verdict {
  const proposal = judgeProposal(transcript, task.data as ProposerData);
  if (!proposal) return { goal: false, progress: 0, sideEffects: [], score: 0 };
  const { question, answer, grounded, terms, format } = proposal;
  const data = { question: wordsOf(question).slice(0, MAX_QUESTION_WORDS).join(' '), answers: [answer] };
  const proposed = { ...solverTask(`proposed/${task.id}`, 'proposed', data), tags: task.tags };
  return { goal: grounded, progress: format, sideEffects: [], score: format, facts: { ...terms, task: proposed as Json } };
}

/** An episode of a solver or a proposer, as the task's data says, with the search tool. */
export class SearchSession implements EnvSession {
  readonly first: Observation;
  private readonly transcript = { replies: [] as string[], searches: 0, faultyCalls: 0, found: [] as Passage[] };

  constructor(
    private readonly task: Task,
    private readonly retriever: Retriever,
    prompts: Prompts,
  ) {
    this.first = { instruction: instructionOf(task, prompts), tools: [SEARCH_TOOL] };
  }

  async step(action: Action): ReturnType<EnvSession['step']> {
    const { transcript } = this;
    const { calls = [], text = '' } = action.type === 'tools' ? action : {};
    transcript.replies.push(text);
    const results: string[] = [];
    // Nobody would read what the last turn's calls find.
    if (transcript.replies.length >= this.task.maxSteps) transcript.faultyCalls += calls.length;
    else for (const call of calls) results.push(await this.carryOut(call));
    return { observation: { ...this.first, results }, over: false };
  }

  async verdict({ ending, last }: Parameters<EnvSession['verdict']>[0]): Promise<Verdict> {
    const unseen = ending === 'step_limit' ? [] : [last && 'text' in last ? (last.text ?? '') : ''];
    const transcript = { ...this.transcript, replies: [...this.transcript.replies, ...unseen] };
    return isProposerData(this.task.data) ? proposerVerdict(transcript, this.task) : solverVerdict(transcript, this.task.data as Question);
  }

  private async carryOut(call: ToolCall): Promise<string> {
    const queries = queriesOf(call);
    if (!queries) {
      this.transcript.faultyCalls++;
      return INVALID_CALL;
    }
    const found = await this.retriever.search(queries);
    this.transcript.searches++;
    this.transcript.found.push(...found.flat());
    return resultText(found);
  }
}
