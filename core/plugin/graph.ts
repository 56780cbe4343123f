import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../errors.js';
import type { ModelFiles } from '../hub/types.js';
import { checkEnvFits, checkModelFits } from './compatibility.js';
import { SEVERAL, type Built, type Lifecycle, type Plugin, type SlotName } from './define.js';
import { checkedChoice, findModelPlugin, findPlugin, type Choice } from './registry.js';

export type BuiltSlots = { readonly [S in SlotName]: Built<S> };

/** These are built and checked before the model is opened, so a recipe whose env cannot run here downloads nothing. */
const BEFORE_MODEL: readonly SlotName[] = ['env', 'corruption', 'agent', 'tasks', 'reward'];
const SLOTS: readonly SlotName[] = [
  ...BEFORE_MODEL,
  ...(['model', 'advantage', 'clipping', 'kl', 'objective', 'lora', 'optimizer', 'scheduler', 'backend', 'sampler'] as const),
];

function holdsSeveral(slot: SlotName): boolean {
  return (SEVERAL as readonly SlotName[]).includes(slot);
}

/** One stage's plugins: built in the order of their `needs`, started in that order, and disposed in reverse. */
export class Graph {
  private readonly built = new Map<SlotName, unknown>();
  private readonly instances: Lifecycle[] = [];
  private files: ModelFiles | undefined;
  private starting: Promise<unknown> | undefined;
  private disposing: Promise<unknown[]> | undefined;

  constructor(
    private readonly config: RecipeConfig,
    private readonly plugins: readonly Plugin[],
    private readonly openModel: () => Promise<ModelFiles>,
  ) {}

  get modelFiles(): ModelFiles {
    if (!this.files) throw new InputError("a plugin read modelFiles before the model was opened\n  add 'model' to its needs");
    return this.files;
  }

  /** Creates every plugin and checks that they fit together. Nothing is started. */
  async build(): Promise<BuiltSlots> {
    for (const slot of SLOTS) this.checkNeeds(slot, []);
    for (const slot of BEFORE_MODEL) await this.buildSlot(slot);
    const { env, agent, corruption } = this.slots();
    checkEnvFits(this.config, env, agent, corruption);
    for (const slot of SLOTS) await this.buildSlot(slot);
    checkModelFits(this.config, agent, this.slots().model, this.modelFiles.name);
    return this.slots();
  }

  async start(): Promise<void> {
    for (const instance of this.instances) {
      this.refuseIfDisposed();
      this.starting = instance.start?.();
      await this.starting;
    }
  }

  /** Disposes every plugin, once, even if some throw. Gives what they threw. */
  dispose(): Promise<unknown[]> {
    this.disposing ??= this.disposeInReverse();
    return this.disposing;
  }

  private async disposeInReverse(): Promise<unknown[]> {
    // A plugin disposed halfway through its start would go on to launch a process that nobody stops.
    await Promise.allSettled([this.starting]);
    const errors: unknown[] = [];
    for (const instance of this.instances.toReversed()) {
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

  private slots(): BuiltSlots {
    return Object.fromEntries(this.built) as BuiltSlots;
  }

  /** The plugins that fill a slot; none for `model: auto` while the model is not open. */
  private choices(slot: SlotName): Choice[] {
    const value = this.config[slot] as Record<string, unknown> | undefined;
    if (value === undefined) throw new InputError(`the recipe has no ${slot}\n  add ${slot}=<plugin>; \`recipe list\` shows the plugins`);
    if (holdsSeveral(slot)) {
      const members = Object.entries(value as Record<string, Choice['options']>);
      return members.map(([name, options]) => ({ plugin: findPlugin(this.plugins, slot, name), options }));
    }
    const { plugin: name, ...options } = value;
    if (slot !== 'model' || name !== 'auto') return [{ plugin: findPlugin(this.plugins, slot, name as string), options }];
    if (!this.files) return [];
    return [checkedChoice(findModelPlugin(this.plugins, this.files.name, this.files.config.model_type), options, slot)];
  }

  private wrappedBy({ plugin, options }: Choice): Choice | undefined {
    if (plugin.wraps === undefined) return undefined;
    const { plugin: name, ...inner } = options[plugin.wraps] as Record<string, unknown>;
    return checkedChoice(findPlugin(this.plugins, plugin.slot, String(name)), inner, `${plugin.slot}.${plugin.wraps}`);
  }

  private needsOf(choice: Choice): SlotName[] {
    const wrapped = this.wrappedBy(choice);
    return [...(choice.plugin.needs ?? []), ...(wrapped ? this.needsOf(wrapped) : [])];
  }

  private checkNeeds(slot: SlotName, path: readonly SlotName[]): void {
    if (path.includes(slot)) {
      const cycle = [...path.slice(path.indexOf(slot)), slot].join(' → ');
      throw new InputError(`these slots need each other in a cycle: ${cycle}\n  choose another plugin for one of them`);
    }
    for (const choice of this.choices(slot)) {
      for (const need of this.needsOf(choice)) {
        if (!SLOTS.includes(need)) {
          throw new InputError(`${slot} ${choice.plugin.name} needs ${need}, which is not a slot\n  slots: ${SLOTS.join(', ')}`);
        }
        this.checkNeeds(need, [...path, slot]);
      }
    }
  }

  private async buildSlot(slot: SlotName): Promise<unknown> {
    if (this.built.has(slot)) return this.built.get(slot);
    if (slot === 'model') {
      this.files = await this.openModel();
      this.checkNeeds(slot, []);
    }
    const members: Lifecycle[] = [];
    for (const choice of this.choices(slot)) members.push(await this.create(choice));
    this.built.set(slot, holdsSeveral(slot) ? members : members[0]);
    return this.built.get(slot);
  }

  private async create(choice: Choice): Promise<Lifecycle> {
    const context: Record<string, unknown> = { config: this.config };
    Object.defineProperty(context, 'modelFiles', { get: () => this.modelFiles });
    for (const need of choice.plugin.needs ?? []) context[need] = await this.buildSlot(need);
    const wrapped = this.wrappedBy(choice);
    if (wrapped) context.wrapped = await this.create(wrapped);
    this.refuseIfDisposed();
    const instance = await choice.plugin.create(choice.options as never, context as never);
    this.instances.push(instance);
    return instance;
  }
}
