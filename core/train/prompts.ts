// The one way from an observation to a prompt, in demonstrations, rollouts and evaluation. It keeps prompts within the token budget.
import { InputError } from '../base/errors.js';
import type { Message, Prompt } from '../model/chat/messages.js';
import type { Completion } from '../model/policy/policy.js';
import type { Observation, Task, Turn } from '../plugin/domain.js';
import { checkedMessages } from '../plugin/return-values.js';
import type { EpisodeContext } from '../plugin/trainer.js';
import { tokenBudget, type TokenBudget } from './generation.js';

function keyOf(messages: readonly Message[]): string {
  return JSON.stringify(
    messages.map(({ content, ...fields }) => [
      fields,
      typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : [part.image.hash])),
    ]),
  );
}

/** The chat that the env opened with passes to the oldest turn that is left, since an env need not repeat it. */
function withoutOldest(history: readonly Turn[], count: number): Turn[] {
  const { messages } = history[0]!.observation;
  const [oldest, ...rest] = history.slice(count);
  if (!oldest) return [];
  return [oldest.observation.messages ? oldest : { ...oldest, observation: { ...oldest.observation, messages } }, ...rest];
}

/** Equal messages are tokenized once. */
export class PromptBuilder {
  readonly budget: TokenBudget;
  private readonly known = new Map<string, Promise<Prompt>>();

  constructor(
    private readonly trainer: EpisodeContext,
    maxNewTokens: number = trainer.config.policy.generation.max_new_tokens,
  ) {
    this.budget = tokenBudget(trainer.config.policy.max_total_sequence_length, trainer.policy.contextLength, maxNewTokens);
  }

  /**
   * Drops the oldest turns, whole, until a reply fits. Tokens are never cut from a prompt. A turn whose tool calls this observation
   * answers always stays, even if the prompt then leaves no room.
   */
  async build(task: Task, observation: Observation, history: readonly Turn[]): Promise<Prompt> {
    if (this.trainer.slots.env.ownsChat) return this.tokenize(observation, history);
    const isAnswer = history.length > 0 && (!!observation.results?.length || history.at(-1)!.action?.type === 'tools');
    let dropped = 0;
    let prompt = await this.tokenize(observation, history);
    while (this.roomAfter(prompt) < this.budget.replyRoom && dropped < history.length - Number(isAnswer)) {
      prompt = await this.tokenize(observation, withoutOldest(history, ++dropped));
    }
    if (!isAnswer && this.roomAfter(prompt) < 1) this.refuse(task, `a prompt of ${prompt.tokens.length} tokens with no earlier turn in it`);
    if (dropped > 0) {
      this.trainer.warn('history', `old turns are left out of long prompts, first in task ${task.id}: ${this.describeLimit()}`);
    }
    return prompt;
  }

  /** The most tokens that a reply to it may have. */
  roomAfter(prompt: Prompt): number {
    return this.budget.total - prompt.tokens.length;
  }

  /** The reply to a prompt that has no room. It ends the episode as `truncated`, and holds no token to train on. */
  noReply(task: Task, prompt: Prompt): Completion {
    const [cause, outcome] = this.trainer.slots.env.ownsChat
      ? ["the env's chat", `it gets no reply; ${this.remedy()}, or shorten the chat`]
      : ["a tool's result", `such an episode ends as truncated; ${this.remedy()}, or make the results smaller`];
    const finding = `${cause} makes a prompt of ${prompt.tokens.length} tokens in task ${task.place ?? task.id}`;
    this.trainer.warn('no room', `${finding}, but ${this.describeLimit()}\n  ${outcome}`);
    return { tokens: [], logprobs: [], text: '', finish: 'length' };
  }

  refuse(task: Task, what: string): never {
    const finding = `task ${task.place ?? task.id} has ${what}, but ${this.describeLimit()}`;
    throw new InputError(`${finding}\n  ${this.remedy()}, or make the observations smaller`);
  }

  private remedy(): string {
    return this.budget.isStated ? 'raise that key' : 'choose a model with a longer context';
  }

  private describeLimit(): string {
    return `${this.budget.isStated ? 'policy.max_total_sequence_length' : "the model's context"} is ${this.budget.total} tokens`;
  }

  private async tokenize(observation: Observation, history: readonly Turn[]): Promise<Prompt> {
    const { slots, config, policy } = this.trainer;
    const messages = await checkedMessages(slots.agent.messages(observation, history), { plugin: `agent ${config.agent.plugin}` });
    const tools = slots.agent.describesTools ? undefined : observation.tools;
    const key = keyOf(messages) + JSON.stringify(tools ?? []);
    if (!this.known.has(key)) this.known.set(key, policy.chat.prompt(messages, tools));
    return this.known.get(key)!;
  }
}
