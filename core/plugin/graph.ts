// Creates a stage's plugins, checks that they fit each other, and starts and disposes them in order.
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../base/errors.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import { IMAGE_OVERRIDES, withImageOverrides } from '../model/images/processors.js';
import type { BuiltSlots, Lifecycle, Plugin, RunContext, SlotName } from './define.js';
import { holdsSeveral } from './slots.js';
import { BEFORE_MODEL, IncompatibleError, SLOTS, Wiring, type Member } from './wiring.js';

function missing<T>(wanted: readonly T[], offered: readonly T[]): string {
  return wanted.filter((item) => !offered.includes(item)).join(', ');
}

/** What the agent or a corruption needs and the env does not offer, among the slots that could be built. */
export function* conflicts(config: RecipeConfig, { env, agent, corruption = [] }: Partial<BuiltSlots>): Generator<IncompatibleError> {
  if (!env) return;
  const shows = `env ${config.env.plugin} shows only ${env.observes.join(', ')}`;
  if (agent) {
    const conflict = (what: string): IncompatibleError =>
      new IncompatibleError(['agent', 'env'], `agent ${config.agent.plugin} ${what}\n  choose another agent or env`);
    const [unseen, unknown] = [missing(agent.observes, env.observes), missing(agent.actions, [...env.actions, 'done', 'abort'])];
    if (unseen) yield conflict(`reads ${unseen}, but ${shows}`);
    if (unknown) yield conflict(`may ${unknown}, but env ${config.env.plugin} takes only ${env.actions.join(', ')}`);
    if (env.ownsChat && missing(env.actions, agent.actions)) {
      const finding = `env ${config.env.plugin} writes its own prompts and reads every reply, but agent ${config.agent.plugin} does not`;
      yield new IncompatibleError(['agent', 'env'], `${finding} hand each on\n  remove the recipe's agent`);
    }
  }
  for (const [index, { observes, disturbances = [] }] of corruption.entries()) {
    const name = Object.keys(config.corruption)[index]!;
    const conflict = (other: SlotName, what: string): IncompatibleError =>
      new IncompatibleError([`corruption.${name}`, other], `corruption ${name} ${what}\n  remove it with ~corruption.${name}`);
    const [needed, unable] = [missing(observes, env.observes), missing(disturbances, env.disturbances ?? [])];
    if (needed) yield conflict('env', `changes ${needed}, but ${shows}`);
    // A disturbance changes the machine, and so all that it shows.
    else if (observes.length > 0 && disturbances.length === 0 && agent?.observes.every((read) => !observes.includes(read))) {
      const reads = agent.observes.join(', ') || 'the instruction';
      yield conflict('agent', `changes ${observes.join(', ')}, but agent ${config.agent.plugin} reads only ${reads}`);
    }
    const offered = env.disturbances?.length ? `only ${env.disturbances.join(', ')}` : 'none';
    if (unable) yield conflict('env', `needs the disturbance ${unable}, but env ${config.env.plugin} offers ${offered}`);
  }
}

/** Why a graph cannot be built. `slot` is the one whose plugin threw `error`; plugins that do not fit each other have none. */
export interface Fault {
  readonly slot?: SlotName;
  readonly error: unknown;
}

/** One stage's plugins: built in the order of their `needs`, started in that order, and disposed in reverse. */
export class Graph {
  readonly wiring: Wiring;
  /** Each plugin that has been built, by the key of its options, in the order in which they start. */
  readonly instances = new Map<string, Lifecycle>();
  /** Those that have been built. */
  readonly slots: { -readonly [S in SlotName]?: BuiltSlots[S] } = {};
  /** A slot fails with the error of a slot that it needs, so the first with an error is its source. */
  private readonly failed = new Map<SlotName, unknown>();
  private starting: Promise<unknown> | undefined;
  private disposing: Promise<unknown[]> | undefined;

  constructor(
    private readonly config: RecipeConfig,
    plugins: readonly Plugin[],
    private readonly openModel: () => Promise<ModelFiles>,
    private readonly run?: RunContext,
  ) {
    this.wiring = new Wiring(config, plugins);
  }

  get modelFiles(): ModelFiles {
    if (!this.wiring.files) throw new InputError("a plugin read modelFiles before the model was opened\n  add 'model' to its needs");
    return this.wiring.files;
  }

  /** Creates every plugin and checks that they fit together, or throws the first fault. Nothing is started. */
  async build(): Promise<BuiltSlots> {
    for await (const { error } of this.faults()) throw error;
    return this.slots as BuiltSlots;
  }

  /** Creates one slot's plugin and those that it needs. */
  async buildAlone<S extends SlotName>(slot: S): Promise<BuiltSlots[S]> {
    if (this.failed.has(slot)) throw this.failed.get(slot);
    if (slot in this.slots) return this.slots[slot]!;
    try {
      if (slot === 'model') {
        this.wiring.files = await this.withOverrides(await this.openModel());
        this.wiring.checkNeeds(slot);
      }
      const members: Lifecycle[] = [];
      for (const member of this.wiring.members(slot)) members.push(await this.create(member));
      return (this.slots[slot] = (holdsSeveral(slot) ? members : members[0]) as BuiltSlots[S]);
    } catch (error) {
      this.failed.set(slot, error);
      throw error;
    }
  }

  /** Creates every plugin that can be, and gives each fault as it is met. */
  async *faults(): AsyncGenerator<Fault> {
    for (const slot of SLOTS) yield* this.attempt(slot, () => this.wiring.checkNeeds(slot));
    for (const slot of BEFORE_MODEL) yield* this.attempt(slot, () => this.buildAlone(slot));
    for (const error of conflicts(this.config, this.slots)) yield { error };
    yield* this.attempt('sampler', () => this.buildAlone('sampler'));
    // A served model is not opened here, and runs on no backend of ours.
    const wanted = SLOTS.filter((slot) => !this.slots.sampler?.served || (slot !== 'model' && slot !== 'backend'));
    for (const slot of wanted) yield* this.attempt(slot, () => this.buildAlone(slot));
    const { agent, model } = this.slots;
    if (!model || model.architecture.sees || !agent?.observes.includes('screenshot')) return;
    const finding = `agent ${this.config.agent.plugin} reads screenshots, but ${this.modelFiles.name} is a text model`;
    const remedy = 'set policy.model_name to a vision-language model, or choose an agent that reads text';
    yield { error: new IncompatibleError(['policy.model_name', 'agent'], `${finding}\n  ${remedy}`) };
  }

  /** The plugins of `idle` slots are not started. */
  async start(idle: readonly string[] = []): Promise<void> {
    for (const [key, instance] of this.instances) {
      if (idle.includes(key.split('.')[0]!)) continue;
      this.refuseIfDisposed();
      this.starting = instance.start?.();
      await this.starting;
    }
  }

  /** Disposes every plugin, once, even if some throw. Gives what they threw. */
  dispose(): Promise<unknown[]> {
    return (this.disposing ??= this.disposeInReverse());
  }

  private async disposeInReverse(): Promise<unknown[]> {
    // A plugin disposed halfway through its start would go on to launch a process that nobody stops.
    await Promise.allSettled([this.starting]);
    const errors: unknown[] = [];
    for (const instance of [...this.instances.values()].reverse()) {
      try {
        await instance.dispose?.();
      } catch (error) {
        errors.push(error);
      }
    }
    return errors;
  }

  private refuseIfDisposed(): void {
    if (this.disposing) throw new Error('the plugin graph has been disposed');
  }

  private async *attempt(slot: SlotName, work: () => unknown): AsyncGenerator<Fault> {
    const known = new Set(this.failed.values());
    try {
      await work();
    } catch (error) {
      if (!this.failed.has(slot)) this.failed.set(slot, error);
      if (!known.has(error)) yield { slot: [...this.failed].find(([, cause]) => cause === error)?.[0] ?? slot, error };
    }
  }

  private withOverrides(files: ModelFiles): Promise<ModelFiles> {
    return withImageOverrides(files, this.config.policy.image_processor_kwargs).catch((error: unknown) => {
      const key = error instanceof InputError && /^\S+/.exec(error.message)![0];
      if (!key || !key.startsWith(IMAGE_OVERRIDES)) throw error;
      throw new IncompatibleError([key, IMAGE_OVERRIDES, 'policy.model_name'], error.message);
    });
  }

  private async create(member: Member): Promise<Lifecycle> {
    const context: Record<string, unknown> = { config: this.config, key: member.key, run: this.run };
    Object.defineProperty(context, 'modelFiles', { get: () => this.modelFiles });
    for (const need of member.plugin.needs ?? []) context[need] = await this.buildAlone(need);
    const wrapped = this.wiring.wrappedBy(member);
    if (wrapped) context.wrapped = await this.create(wrapped);
    const parts: [string, Lifecycle][] = [];
    for (const [name, part] of this.wiring.partsOf(member)) parts.push([name, await this.create(part)]);
    if (member.plugin.combines !== undefined) context.parts = Object.fromEntries(parts);
    this.refuseIfDisposed();
    const instance = await member.plugin.create(member.options as never, context as never);
    this.instances.set(member.key, instance);
    return instance;
  }
}
