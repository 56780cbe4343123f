import { exactMatch, wordsOf } from '../data/answers.js';
import type { EnvSession } from '../plugin/slots.js';
import type { Action, Json, Observation, Task, ToolCall, Verdict } from '../train/types.js';
import { judgeProposal, lastTagged, type Transcript } from './proposal.js';
import { isCommission, solverTask } from './tasks.js';
import { INVALID_CALL, passageText, queriesOf, resultText, SEARCH_TOOL } from './tool.js';
import type { Commission, Passage, Prompts, Question, Retriever } from './types.js';

const MAX_QUESTION_WORDS = 50;

/** In one pass, so that a value which spells a placeholder stays as it is. */
function filled(prompt: string, values: Readonly<Record<string, string>>): string {
  return prompt.replace(/\{(\w+)\}/g, (whole, name: string) => (Object.hasOwn(values, name) ? values[name]! : whole));
}

function instructionOf({ data }: Task, prompts: Prompts): string {
  if (isCommission(data)) return filled(prompts.proposer, { hops: String(data.hops), passage: passageText(data) });
  return filled(prompts.solver, { question: (data as Question).question });
}

function solverVerdict(transcript: Transcript, { answers }: Question): Verdict {
  const answer = lastTagged(transcript, 'answer');
  const goal = answer !== undefined && exactMatch(answer, answers);
  return { goal, progress: Number(goal), sideEffects: [], facts: { answer: answer ?? null, answers, searches: transcript.searches } };
}

/** The score is the format's, the goal is a grounded answer, and `facts.task` is the question as a solver's task. */
function proposerVerdict(transcript: Transcript, task: Task): Verdict {
  const proposal = judgeProposal(transcript, task.data as Commission);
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
    return isCommission(this.task.data) ? proposerVerdict(transcript, this.task) : solverVerdict(transcript, this.task.data as Question);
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
