// The teacher that a stage's objective names: an earlier stage, or any other model. This finds it, creates the few plugins that it takes
// to give log-probabilities, and checks that it reads the policy's tokens as the policy does. It loads no weights.
import { existsSync } from 'node:fs';
import range from 'lodash/range.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../base/errors.js';
import { loadTokenizer } from '../model/chat/tokenizer.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Objective, TeacherName } from '../model/policy/training.js';
import type { BuiltSlots } from '../plugin/define.js';
import { Graph } from '../plugin/graph.js';
import { IncompatibleError } from '../plugin/wiring.js';
import { tokenBudget } from '../train/generation.js';
import type { TeacherParts } from '../train/memory/teacher.js';
import { defaultPlugin } from './catalog.js';
import { earlierStage, type ModelSource } from './lineage.js';
import type { Recipe, Stage } from './load.js';
import { lockedRevision } from './lock-file.js';

const KEY = 'objective.teacher';

/** A teacher's graphs are traced with some objective, which is never run. */
const UNUSED: Objective = {
  learnsFrom: 'demonstrations',
  usesReference: false,
  learnsAtZeroAdvantage: true,
  loss: ({ logprobs }) => ({ loss: logprobs, metrics: {} }),
};

/** Undefined for a stage without one, and for one that takes no step. */
export function teacherNameOf({ grpo }: RecipeConfig, objective: Objective | undefined): TeacherName | undefined {
  return grpo.max_num_steps > 0 ? objective?.teacher : undefined;
}

export class Teacher {
  /** The earlier stage that it is, if any. */
  readonly stage: Stage | undefined;
  readonly source: ModelSource;
  readonly graph: Graph;
  private readonly config: RecipeConfig;

  /** `weightsOf` gives what an earlier stage has come to. */
  constructor(
    recipe: Recipe,
    private readonly student: Stage,
    private readonly named: TeacherName,
    weightsOf: (stage: Stage) => ModelSource,
    open: (source: ModelSource) => Promise<ModelFiles>,
  ) {
    const { name, revision } = named;
    const isStage = recipe.stages.some((each) => each.name === name) || (/^[\w-]+$/.test(name) && !existsSync(name));
    this.stage = isStage ? earlierStage(recipe, student, name, KEY) : undefined;
    this.source = this.stage ? weightsOf(this.stage) : { name, revision: revision ?? lockedRevision(recipe.file, name) };
    const policy = { ...student.config.policy, model_name: name, from_scratch: false, quantization: 'none' as const };
    const unadapted = { model: { plugin: defaultPlugin('model')! }, lora: { plugin: 'none' } };
    this.config = this.stage?.config ?? { ...student.config, policy, ...unadapted };
    this.graph = new Graph(this.config, recipe.plugins, () => open(this.source));
  }

  /** Refuses a teacher that cannot score the replies of this policy. */
  async build(slots: Pick<BuiltSlots, 'model'>, files: ModelFiles, showsImages: boolean): Promise<TeacherParts> {
    const { graph, config, named } = this;
    const model = await graph.buildAlone('model').catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      throw new IncompatibleError([KEY, 'objective'], `${KEY}: ${error.message.replaceAll('policy.model_name', KEY)}`);
    });
    const refuse = (fault: string, remedy: string): never => {
      throw new IncompatibleError([KEY, 'objective'], `the teacher ${named.name} ${fault}\n  ${remedy}`);
    };
    const [ours, theirs] = [slots.model.architecture, model.architecture];
    const difference = await vocabularyDifference(files, graph.modelFiles, ours.vocabularySize);
    if (difference) refuse(`has another tokenizer than ${files.name}: ${difference}`, 'it must score the very tokens that the policy drew');
    if (showsImages && (theirs.vision?.patchSize !== ours.vision?.patchSize || theirs.vision?.merge !== ours.vision?.merge)) {
      refuse(`cannot read images as ${files.name} cuts them into patches`, 'choose a vision-language model of the same family');
    }
    const { max_total_sequence_length: stated, generation } = this.student.config.policy;
    const { total } = tokenBudget(stated, ours.contextLength, generation.max_new_tokens);
    if (total > theirs.contextLength) {
      const remedy = `set policy.max_total_sequence_length to at most ${theirs.contextLength}`;
      refuse(`has a context of ${theirs.contextLength} tokens, but a prompt and its reply may have ${total}`, remedy);
    }
    const [backend, lora] = [await graph.buildAlone('backend'), await graph.buildAlone('lora')];
    const optimizer = await graph.buildAlone('optimizer');
    return { name: named.name, config, files: graph.modelFiles, slots: { model, backend, lora, optimizer, objective: UNUSED } };
  }
}

/** The first of the policy's tokens that means something else to the teacher. The teacher may have further ones. */
async function vocabularyDifference(policy: ModelFiles, teacher: ModelFiles, size: number): Promise<string | undefined> {
  if (policy.dir === teacher.dir) return undefined;
  const [ours, theirs] = await Promise.all([loadTokenizer(policy), loadTokenizer(teacher)]);
  const id = range(size).find((each) => ours.spellingOf(each) !== undefined && ours.spellingOf(each) !== theirs.spellingOf(each));
  if (id === undefined) return undefined;
  const [meant, read] = [ours, theirs].map((tokenizer) => JSON.stringify(tokenizer.spellingOf(id)) ?? 'unknown');
  return `token ${id} is ${meant} to the policy, and ${read} to the teacher`;
}
