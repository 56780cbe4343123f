// One episode of a program. Its call to the endpoint is an observation, and the step that follows answers it and waits for the next.
// Calls that it makes at the same time are turns in the order in which they came.
import { randomBytes } from 'node:crypto';
import {
  messageOf, type Action, type EnvSession, type Image, type Observation, type SampledReply, type Task, type Verdict,
} from 'recipe-rl';
import { withDeadline } from 'recipe-rl/env';
import { HIDDEN_SECRET } from 'recipe-rl/experimental';
import { matchesAny } from 'recipe-rl/plugins/shared/data/answers.js';
import { ApiError, tooLong, type Call } from 'recipe-rl/plugins/shared/endpoint/call.js';
import { Caller, type Model } from 'recipe-rl/plugins/shared/endpoint/caller.js';
import type { Endpoint } from 'recipe-rl/plugins/shared/endpoint/server.js';
import type { ProgramOptions } from 'recipe-rl/schemas';
import { endOf } from './processes.js';
import { resultOf, textsIn } from './result.js';
import type { Outcome, Runner, Running } from './runners.js';
import { answersIn } from './tasks.js';

interface Pending {
  readonly call: Call<Image>;
  resolve(turn: Awaited<ReturnType<Model>>): void;
  reject(error: ApiError): void;
}

export interface Setup {
  readonly options: ProgramOptions;
  readonly endpoint: Endpoint;
  readonly runner: Runner;
  readonly model: string;
  /** The reward adopts the env's score, so an episode without one has failed. */
  readonly needsScore: boolean;
}

/** A program that goes on calling after this many refusals is killed. */
const MOST_REFUSALS = 16;

function observationOf({ messages, tools }: Call<Image>): Observation {
  const content = messages.findLast(({ role }) => role === 'user')?.content ?? '';
  const instruction = typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return { instruction, messages, ...(tools.length > 0 && { tools }) };
}

export class ProgramSession implements EnvSession {
  first: Observation = { instruction: '' };
  over = false;
  private readonly key = `sk-${randomBytes(24).toString('hex')}`;
  private readonly caller: Caller;
  private readonly running: Running;
  private readonly revoke: () => void;
  /** The first is the one that the last observation showed. */
  private readonly calls: Pending[] = [];
  private readonly replies: string[] = [];
  private outcome: Outcome | undefined;
  private wake = (): void => {};
  /** What every call gets from now on. */
  private refusal: ApiError | undefined;
  private refusals = 0;
  /** Its last call ran into a limit of the recipe. If it fails now, that is the policy's doing, and no fault of the env. */
  private isAtLimit = false;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly task: Task,
    private readonly setup: Setup,
  ) {
    let count = 0;
    this.caller = new Caller(setup.model, (call) => this.enqueue(call), () => String(++count));
    this.running = setup.runner.run(task.data, this.key);
    this.revoke = setup.endpoint.admit(this.key, this.caller);
    void this.running.ended.then((outcome) => {
      this.outcome = outcome;
      this.wake();
    });
  }

  /** Waits for the first call. */
  async open(): Promise<this> {
    try {
      const { observation, over } = await this.next();
      [this.first, this.over] = [observation, over];
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async step(action: Action, sampled?: SampledReply): ReturnType<EnvSession['step']> {
    if (!sampled) throw new Error('a wrapper of env program must pass on both arguments of step');
    const { prompt, reply } = sampled;
    const pending = this.calls.shift()!;
    this.replies.push(reply.text, ...(action.type === 'tools' ? action.calls.flatMap((call) => textsIn(call.arguments)) : []));
    this.isAtLimit = reply.finish === 'length' && reply.tokens.length === 0 && reply.text === '';
    if (this.isAtLimit) pending.reject(tooLong(prompt.tokens.length));
    else pending.resolve({ ...sampled, action: action.type === 'noop' ? undefined : action });
    return this.next();
  }

  async verdict({ ending }: Parameters<EnvSession['verdict']>[0]): Promise<Verdict> {
    const { options, needsScore } = this.setup;
    if (!this.outcome) {
      this.isAtLimit = true;
      this.refuseAll(new ApiError(400, 'episode_over', `the episode has ended as ${ending}, so no further call is answered`));
      await withDeadline(this.running.ended, options.timeout * 1000, 'it').catch(() => undefined);
    }
    const answers = answersIn(this.task.data, options);
    if (!this.outcome || 'failure' in this.outcome) {
      return { goal: false, progress: 0, sideEffects: [], score: options.limit_reward, facts: { answers } };
    }
    try {
      const { reward, success, answer, facts } = resultOf(this.outcome.output, this.replies);
      const isRight = ending === 'done' && answer !== undefined && matchesAny(answer, answers, 'exact');
      const goal = success ?? (reward === undefined ? isRight : reward >= 1);
      const score = reward ?? (answers.length > 0 || success !== undefined ? Number(goal) : undefined);
      if (score === undefined && needsScore) {
        const remedy = 'print {"reward": 0.5}, give the rows an answer, or choose a reward that judges answers';
        throw new Error(`gave the answer ${JSON.stringify(answer!.slice(0, 200))} and no reward: ${remedy}`);
      }
      return { goal, progress: Number(goal), sideEffects: [], score, answer, facts: { ...facts, answers } };
    } catch (error) {
      throw this.fault(messageOf(error));
    }
  }

  close(): Promise<void> {
    this.revoke();
    this.refuseAll(new ApiError(400, 'episode_over', 'the episode has ended'));
    return (this.closing ??= this.running.stop());
  }

  private enqueue(call: Call<Image>): ReturnType<Model> {
    return new Promise((resolve, reject) => {
      if (this.refusal) {
        if (++this.refusals > MOST_REFUSALS) void this.close();
        return reject(this.refusal);
      }
      this.calls.push({ call, resolve, reject });
      this.wake();
    });
  }

  private refuseAll(error: ApiError): void {
    this.refusal ??= error;
    for (const { reject } of this.calls.splice(0)) reject(error);
  }

  /** Waits for a call, or for the program's end. */
  private async next(): ReturnType<EnvSession['step']> {
    const { timeout } = this.setup.options;
    if (!this.outcome && this.calls.length === 0) {
      await withDeadline(new Promise<void>((resolve) => (this.wake = resolve)), timeout * 1000, 'it').catch(() => {
        throw this.fault(`neither called the model nor ended within env.timeout, ${timeout} s`);
      });
    }
    if (!this.outcome) return { observation: observationOf(this.calls[0]!.call), over: false };
    if ('failure' in this.outcome && !this.isAtLimit) throw this.fault(this.outcome.failure);
    return { observation: this.first, over: true };
  }

  private fault(finding: string): Error {
    const { lastError } = this.caller;
    const log = endOf(this.running.log());
    const refused = lastError ? [`one of its calls got status ${lastError.status}: ${lastError.message}`] : [];
    return new Error([`${this.setup.runner.name} ${finding}`, ...refused, ...log].join('\n  ').replaceAll(this.key, HIDDEN_SECRET));
  }
}
