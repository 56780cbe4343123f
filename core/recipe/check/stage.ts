// Checks one stage: creates its plugins without starting them, and applies the trainer's rules and the plugins' own `check`.
import { InputError } from '../../base/errors.js';
import { pathText, type Origin } from '../../config/node.js';
import type { Problem } from '../../config/problem.js';
import type { ModelFiles } from '../../model/hub/model-files.js';
import { usesAdvantage } from '../../model/policy/training.js';
import type { SlotName } from '../../plugin/define.js';
import { Graph, type Fault } from '../../plugin/graph.js';
import type { Agent, Env } from '../../plugin/slots.js';
import { IncompatibleError, SLOTS, type Wiring } from '../../plugin/wiring.js';
import type { TeacherParts } from '../../train/memory/teacher.js';
import { Catalog } from '../catalog.js';
import type { Derivation } from '../composition.js';
import { isWithin } from '../keys.js';
import { checkedContext, parentOf, rootOf, untrainedSource, type ModelSource } from '../lineage.js';
import type { Recipe, Stage } from '../load.js';
import { Teacher, teacherNameOf } from '../teacher.js';
import { blame } from './blame.js';
import { aroundInvalid, ifKnown, NotKnown } from './invalid-values.js';
import { lostSecrets } from './lost-secrets.js';
import { RULES, type StageFacts } from './rules.js';

/** Gives undefined for a model that is not to be had. */
export type ModelOpener = (source: ModelSource) => Promise<ModelFiles | undefined>;

/** Keys that do nothing in a stage, given the values of `causes`. */
export interface NoEffect {
  readonly keys: readonly string[];
  readonly causes: readonly string[];
  readonly reason: string;
}

/** When these refuse to be created, it is for want of something on this machine. */
const MACHINE_SLOTS: readonly (SlotName | undefined)[] = ['env', 'backend'];

function problemOf({ message: text }: InputError, origin: Origin): Problem {
  const [message, ...hint] = text.split('\n  ');
  return { origin, message: message!, hint: hint.join('\n  ') || undefined };
}

export class StageCheck {
  readonly errors: Problem[] = [];
  readonly warnings: Problem[] = [];
  readonly obstacles: Problem[] = [];
  readonly noEffects: NoEffect[] = [];
  readonly derivation: Derivation;
  /** The model's name, if it was not to be had. */
  unopened: string | undefined;
  teacher: TeacherParts | undefined;
  private readonly graph: Graph;

  /** `recipe` and `stage` are as `readable` gives them. */
  constructor(
    private readonly recipe: Recipe,
    readonly stage: Stage,
    private readonly opener: ModelOpener,
  ) {
    this.derivation = recipe.composition.stages.get(stage.name)!;
    const buildable = this.derivation.faults.length > 0 ? aroundInvalid(this.derivation, new Catalog(recipe.plugins)).mended : stage.config;
    const openModel = async (): Promise<ModelFiles> => this.open(untrainedSource(recipe, stage));
    this.graph = new Graph(buildable, recipe.plugins, openModel, checkedContext(recipe, stage));
  }

  get wiring(): Wiring {
    return this.graph.wiring;
  }

  get slots(): Graph['slots'] {
    return this.graph.slots;
  }

  async run(): Promise<this> {
    try {
      for await (const fault of this.graph.faults()) this.record(fault);
      await this.checkTeacher().catch((error: unknown) => this.record({ slot: 'objective', error }));
      const facts = this.facts();
      for (const rule of RULES) ifKnown(() => rule(facts));
      ifKnown(() => this.checkStart(facts));
      for (const slot of SLOTS) if (!this.noEffectOf(slot)) this.checkPlugins(slot, facts);
      ifKnown(() => this.checkSecrets());
    } finally {
      await this.graph.dispose();
    }
    return this;
  }

  /** The agent, also where it needs an env that this machine lacks. */
  async agentWithoutEnv(): Promise<Agent | undefined> {
    if (this.slots.agent) return this.slots.agent;
    const absent = { create: () => ({ observes: [], actions: [] }) as unknown as Env };
    const plugins = this.recipe.plugins.map((plugin) => (plugin.slot === 'env' ? { ...plugin, ...absent } : plugin));
    const graph = new Graph(this.stage.config, plugins, async () => this.graph.modelFiles);
    return graph.buildAlone('agent').catch(() => undefined).finally(() => graph.dispose());
  }

  noEffectOf(key: string): NoEffect | undefined {
    return this.noEffects.find(({ keys }) => keys.some((section) => isWithin(key, section)));
  }

  isFaulty(section: string): boolean {
    return this.derivation.faults.some((path) => isWithin(pathText(path), section));
  }

  private async open(source: ModelSource): Promise<ModelFiles> {
    const files = await this.opener(source);
    if (files) return files;
    this.unopened = source.name;
    throw new NotKnown();
  }

  private async checkTeacher(): Promise<void> {
    const { recipe, stage, slots: { objective, model, agent } } = this;
    const name = this.isFaulty('objective') ? undefined : teacherNameOf(stage.config, objective);
    if (!name) return;
    const teacher = new Teacher(recipe, stage, name, (earlier) => untrainedSource(recipe, earlier), (source) => this.open(source));
    if (!model) return;
    const showsImages = agent?.observes.includes('screenshot') ?? false;
    this.teacher = await teacher.build({ model }, this.graph.modelFiles, showsImages).finally(() => teacher.graph.dispose());
  }

  private locate(keys: readonly string[]): Origin {
    return blame(this.recipe, this.derivation.tree, keys);
  }

  private record({ slot, error }: Fault): void {
    if (error instanceof NotKnown) return;
    if (!(error instanceof InputError)) throw error;
    if (error instanceof IncompatibleError) {
      this.errors.push(problemOf(error, this.locate(error.keys)));
    } else if (slot === 'model') {
      const first = ifKnown(() => rootOf(this.recipe, this.stage)) ?? this.stage;
      const { tree } = this.recipe.composition.stages.get(first.name)!;
      this.errors.push(problemOf(error, blame(this.recipe, tree, [first.from === undefined ? 'policy.model_name' : 'from', slot])));
    } else if (!this.isFaulty(slot!)) {
      // A message that starts with one of the slot's keys is about that key.
      const named = /^[\w.]+/.exec(error.message)?.[0] ?? '';
      const origin = this.locate(isWithin(named, slot!) ? [named, slot!] : [slot!]);
      (MACHINE_SLOTS.includes(slot) ? this.obstacles : this.errors).push(problemOf(error, origin));
    }
  }

  private facts(): StageFacts {
    const { stage: { config }, wiring } = this;
    const { objective, model } = this.slots;
    const requireObjective = (): NonNullable<typeof objective> => {
      if (!objective || this.isFaulty('objective')) throw new NotKnown();
      return objective;
    };
    return {
      config,
      model: model && { files: wiring.files!, contextLength: model.architecture.contextLength },
      samples: () => requireObjective().learnsFrom === 'rollouts',
      usesAdvantage: () => usesAdvantage(requireObjective()),
      isNeeded: (slot) => requireObjective() && SLOTS.some((other) => other in this.slots && wiring.needs(other).includes(slot)),
      error: (keys, message, hint) => this.errors.push({ origin: this.locate(keys), message, hint }),
      warn: (keys, message, hint) => this.warnings.push({ origin: this.locate(keys), message, hint }),
      noEffect: (keys, causes, reason) => this.noEffects.push({ keys, causes, reason }),
    };
  }

  private checkStart({ config, error, noEffect }: StageFacts): void {
    const parent = parentOf(this.recipe, this.stage);
    const { name, from } = this.stage;
    const model = from === undefined || from === config.policy.model_name ? [] : ['policy.model_name'];
    if (parent) noEffect([...model, 'policy.revision', 'policy.from_scratch'], ['from'], `stage ${name} continues stage ${parent.name}`);
    else if (model.length > 0) noEffect([...model, 'policy.revision'], ['from'], `stage ${name} starts from ${from}`);
    if (!parent && config.policy.from_scratch && this.slots.lora?.adapter && !this.isFaulty('lora')) {
      error(['policy.from_scratch', 'lora'], 'policy.from_scratch trains random weights, so it needs lora=none');
    }
  }

  private checkSecrets(): void {
    for (const { key, ...problem } of lostSecrets(this.recipe, this.stage)) {
      // No logger can stop a run.
      if (!this.noEffectOf(key)) (isWithin(key, 'logger') ? this.warnings : this.obstacles).push(problem);
    }
  }

  private checkPlugins(slot: SlotName, { config, error, warn, noEffect }: StageFacts): void {
    // Whether a slot is in use depends on the objective.
    if (this.isFaulty(slot) || this.isFaulty('objective') || (slot === 'model' && !this.slots.model)) return;
    const members = ifKnown(() => this.wiring.withWrapped(slot)) ?? [];
    for (const { key, plugin, options } of members) ifKnown(() => plugin.check?.(options as never, { config, key, error, warn, noEffect }));
  }
}

/** A draft in which reading a value that was refused throws `NotKnown`. */
export function readable(recipe: Recipe): Recipe {
  const catalog = new Catalog(recipe.plugins);
  const stages = recipe.stages.map((stage) => {
    const derivation = recipe.composition.stages.get(stage.name)!;
    const config = derivation.faults.length === 0 ? stage.config : aroundInvalid(derivation, catalog).known;
    return { name: stage.name, from: typeof stage.from === 'string' ? stage.from : undefined, config };
  });
  return { ...recipe, stages };
}
