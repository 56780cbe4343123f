// One episode in play: its env session under its corruptions, its turns so far, and the rules that end it.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Deadlines, untilAborted } from '../base/deadline.js';
import { CheckError, InputError, messageOf } from '../base/errors.js';
import { Random } from '../base/random.js';
import type { Prompt, Reply } from '../model/chat/messages.js';
import type { Completion } from '../model/policy/policy.js';
import type { Action, Ending, Episode, Observation, Turn, Verdict } from '../plugin/domain.js';
import { actionFault, checkedSession, missingField, parsedAction } from '../plugin/return-values.js';
import type { Env, EnvSession } from '../plugin/slots.js';
import type { Assignment, EpisodeContext } from '../plugin/trainer.js';
import type { ScreenCheck } from './screen-check.js';

/** `round` says where in the run it is played, such as `rl/step-3`. With that, the assignment's own fields make the episode's id. */
export function assign(round: string, fields: Omit<Assignment, 'id'>): Assignment {
  const { group, rollout, corruptions = [] } = fields;
  return { id: [round, `group-${group}`, `rollout-${rollout}`, ...corruptions].join('/'), ...fields };
}

/** An env may serve its open sessions in turn. */
const deadlines = new WeakMap<Env, Deadlines>();

export class LiveEpisode {
  readonly turns: Turn[] = [];
  readonly random: Random;
  observation!: Observation;
  ending: Ending | undefined;
  private session: EnvSession | undefined;
  /** The env's own session, under any corruptions. */
  private bare: Pick<EnvSession, 'close'> | undefined;
  private verdict: Verdict | undefined;
  private error: string | undefined;

  constructor(
    private readonly trainer: EpisodeContext,
    readonly assignment: Assignment,
    private readonly screens?: ScreenCheck,
  ) {
    this.random = new Random(...assignment.key, 'sampling');
  }

  readonly isOver = (): boolean => this.ending !== undefined;

  /** Whether another turn may follow the one that is due. */
  get mayGoOn(): boolean {
    return this.turns.length + 1 < this.turnLimit;
  }

  private get turnLimit(): number {
    return Math.min(this.assignment.task.maxSteps, this.trainer.config.grpo.max_rollout_turns ?? Infinity);
  }

  async reset(): Promise<void> {
    await this.nextTick();
    await this.inEnv(() => this.inTime('reset', this.open()));
    if (this.ending || !this.session?.over) return;
    const { task } = this.assignment;
    this.trainer.warn('no turn', `an episode of task ${task.place ?? task.id} ended before the model was asked, so it trains nothing`);
    this.ending = 'done';
    this.verdict = await this.inEnv(() => this.inTime('verdict', this.session!.verdict({ ending: 'done' })));
    await this.close();
  }

  /** Undefined when the env failed, which ends the episode. */
  async expertAction(): Promise<Action | Reply | string | undefined> {
    const session = this.session!;
    if (!session.expert) {
      const { env, objective } = this.trainer.config;
      throw new InputError(
        `objective ${objective.plugin} learns from demonstrations, but env ${env.plugin} gives none for task ${this.assignment.task.id}\n` +
          '  choose objective=grpo or an env with an expert, or leave a supervised stage out with ~stages.<name>',
      );
    }
    return this.inEnv(() => this.inTime('expert', session.expert!()));
  }

  /** Records the turn and carries out its action. If that ends the episode, its last state is judged. */
  async advance(prompt: Prompt, reply: Completion): Promise<void> {
    const { observation } = this;
    const action = reply.finish === 'length' ? undefined : this.parse(prompt, reply.text);
    this.turns.push({ observation, prompt, reply, action });
    await this.nextTick();
    await this.inEnv(async () => {
      const taken: Action | undefined = action ?? (this.trainer.slots.env.ownsChat ? { type: 'noop' } : undefined);
      this.ending = taken ? await this.perform(taken) : 'done';
      if (!action && this.ending === 'done') this.ending = reply.finish === 'length' ? 'truncated' : 'unparseable';
      const { ending } = this;
      if (ending) this.verdict = await this.inTime('verdict', this.session!.verdict({ ending, last: action, reply: reply.text }));
    });
    if (this.ending) await this.close();
  }

  /** A failure to close changes nothing about an episode that has been judged, or has failed already. */
  async close(): Promise<void> {
    const session = this.session?.close ? this.session : this.bare;
    this.session = this.bare = undefined;
    try {
      if (session?.close) await this.inTime('close', session.close());
    } catch (error) {
      this.trainer.warn('close', `the env failed to close an episode of task ${this.assignment.task.id}: ${messageOf(error)}`);
    }
  }

  /** For a failure of the env that shows only afterwards. */
  invalidate(error: string): void {
    [this.ending, this.verdict, this.error] = ['env_error', undefined, error];
  }

  result(): Episode {
    const { id, task, group, rollout, corruptions } = this.assignment;
    return { id, task, group, rollout, turns: this.turns, ending: this.ending!, verdict: this.verdict, error: this.error, corruptions };
  }

  /** The episode has an ending here only if its reset ran out of time. */
  private async open(): Promise<void> {
    const { env, corruption } = this.trainer.slots;
    const { task, key, corruptions } = this.assignment;
    const given = (this.bare = await env.reset(task));
    if (this.ending) return this.close();
    const origin = { task: task.place ?? task.id, plugin: `env ${this.trainer.config.env.plugin}` };
    let session = await checkedSession(given, origin);
    if (this.screens) session = await this.screens.wrap(session, task.id);
    if (this.ending) return;
    this.session = session;
    for (const [index, layer] of corruption.entries()) {
      const name = Object.keys(this.trainer.config.corruption)[index]!;
      if (corruptions?.includes(name) === false) continue;
      const wrapped = await layer.wrap(session, new Random(...key, 'corruption', name));
      session = await checkedSession(wrapped, { ...origin, plugin: `corruption ${name}`, isLayer: true });
      if (this.ending) return;
      this.session = session;
    }
    this.observation = session.first;
  }

  /** What one session returns is then copied before the next is called, which may draw into the same buffer. */
  private async nextTick(): Promise<void> {
    await setImmediate();
    this.trainer.signal.throwIfAborted();
  }

  /** What the agent makes of a reply. One that knows nothing of the model's reasoning gets what follows it. */
  read(prompt: Prompt, reply: string): Action | undefined {
    const { slots, policy } = this.trainer;
    const format = policy.chat.replyTo?.(prompt);
    // An offline env's last turn is judged by its text, so its calls need not be read.
    const isUnreadable = format?.hasUnknownCalls && (this.mayGoOn || !slots.env.offline);
    const syntax = isUnreadable ? { ...format, readCalls: () => this.refuseCalls() } : format;
    const action = slots.agent.parse(reply, this.observation, syntax);
    if (action || !format) return action;
    const answer = format.answerOf(reply);
    return answer === reply || answer === '' ? undefined : slots.agent.parse(answer, this.observation, syntax);
  }

  private refuseCalls(): never {
    const { agent, policy } = this.trainer.config;
    throw new InputError(
      `the chat template of ${policy.model_name} writes tool calls in a form that agent ${agent.plugin} cannot read\n` +
        "  choose a model with Hermes', Llama 3.1's or Qwen3.5's form, or read its calls in an agent of your own",
    );
  }

  /** An action is made from the model's words, so one with a wrong field is a reply that did not parse. */
  private parse(prompt: Prompt, reply: string): Action | undefined {
    const { slots, config } = this.trainer;
    const plugin = `agent ${config.agent.plugin}`;
    const action = parsedAction(this.read(prompt, reply), { plugin });
    const fault = action && actionFault(action, slots.agent.actions);
    if (!fault) return action;
    const remedy = 'such a reply counts as unparseable; return undefined for it, or mend the action';
    this.trainer.warn('action', `${plugin}: in what parse() returned for ${JSON.stringify(reply.slice(0, 200))}, ${fault}\n  ${remedy}`);
    return undefined;
  }

  private async perform(action: Action): Promise<Ending | undefined> {
    if (action.type === 'done' || action.type === 'abort') return action.type;
    if (this.isLooping(action)) return 'loop';
    const { prompt, reply } = this.turns.at(-1)!;
    const stepping = this.session!.step(action, { prompt, reply, syntax: this.trainer.policy.chat.replyTo?.(prompt) });
    const { observation, over, reward } = await this.inTime('step', stepping).catch((error: unknown) => {
      const field = error instanceof TypeError && missingField(action);
      if (!field) throw error;
      throw new Error(`${error.message}; the ${action.type} action of agent ${this.trainer.config.agent.plugin} has no ${field}`);
    });
    this.observation = observation;
    if (reward !== undefined) this.turns.push({ ...this.turns.pop()!, reward });
    if (over) return 'done';
    if (this.isStuck()) return 'loop';
    return this.turns.length >= this.turnLimit ? 'step_limit' : undefined;
  }

  private isLooping(action: Action): boolean {
    const limit = this.trainer.config.grpo.loop_limit;
    return limit > 0 && this.turns.length >= limit && this.turns.slice(-limit).every((turn) => isDeepStrictEqual(turn.action, action));
  }

  private isStuck(): boolean {
    const limit = this.trainer.config.grpo.stuck_limit;
    const hash = this.observation.screenshot?.hash;
    if (!limit || !hash || this.turns.length < limit) return false;
    return this.turns.slice(1 - limit).every((turn) => turn.observation.screenshot?.hash === hash);
  }

  private inTime<T>(call: 'reset' | 'step' | 'verdict' | 'expert' | 'close', work: Promise<T>): Promise<T> {
    const { slots, config, signal } = this.trainer;
    const seconds = slots.env.timeLimits?.[call === 'reset' ? 'reset' : 'step'] ?? config.grpo.env_timeout;
    // Or the timer of a call that hangs would keep the process alive after its run was stopped.
    const untilStopped = untilAborted(signal, () => work);
    if (!deadlines.has(slots.env)) deadlines.set(slots.env, new Deadlines());
    return deadlines.get(slots.env)!.within(untilStopped, seconds * 1000, `the ${call} of env ${config.env.plugin}`);
  }

  private async inEnv<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof InputError || error instanceof CheckError) throw error;
      this.ending = 'env_error';
      this.error = messageOf(error);
      return undefined;
    }
  }
}
