// A running stage's teacher: its weights are loaded in a backend of their own, beside the policy's, and stay until the stage ends.
import { InputError } from '../../base/errors.js';
import { openModel } from '../../model/hub/open.js';
import { localPolicy } from '../../model/policy/local.js';
import type { Graph } from '../../plugin/graph.js';
import type { Trainer } from '../../plugin/trainer.js';
import type { StageFacts } from '../../recipe/lock-file.js';
import { Teacher, teacherNameOf } from '../../recipe/teacher.js';
import type { TeacherParts, TeacherPlan } from '../../train/memory/teacher.js';
import { weightsOf, type Host } from './frozen.js';
import { modelFacts } from './provenance.js';

export class StageTeacher {
  private teacher: Teacher | undefined;
  private parts: TeacherParts | undefined;

  constructor(private readonly host: Host) {}

  /** Opens and checks it, given the stage's built plugins. Undefined if the stage has none. */
  async open(student: Graph): Promise<TeacherParts | undefined> {
    const { run, stage, signal, evaluation } = this.host;
    const { objective, model, agent } = student.slots;
    const name = teacherNameOf(stage.config, objective);
    if (!name || !model || evaluation) return undefined;
    // Once the stage has ended, nobody would stop what is started here.
    signal.throwIfAborted();
    this.teacher = new Teacher(run.recipe, stage, name, (earlier) => weightsOf(this.host, earlier), (source) =>
      openModel(source.name, { revision: source.revision, onProgress: run.display.download }),
    );
    return (this.parts = await this.teacher.build({ model }, student.modelFiles, agent!.observes.includes('screenshot')));
  }

  /** An earlier stage's model is on record already, so it has no `facts`. */
  async load(plan: TeacherPlan): Promise<{ teacher: NonNullable<Trainer['teacher']>; facts?: StageFacts['teacher'] }> {
    const [{ run, signal }, { graph, source, stage }, { name, config, slots, files }] = [this.host, this.teacher!, this.parts!];
    await graph.start();
    const policy = await localPolicy(config, slots, files, { ...source, encodedImages: run.encodedImages }, plan, signal);
    const teacher: Trainer['teacher'] = {
      async logprobs(sequences, settings) {
        if (!slots.model.architecture.sees && sequences.some(({ prompt }) => prompt.images.length > 0)) {
          throw new InputError(`a prompt has an image, but the teacher ${name} is a text model\n  choose a vision-language model`);
        }
        return policy.logprobs(sequences, 'current', settings);
      },
    };
    return { teacher, facts: stage ? undefined : await modelFacts(files, run.dir) };
  }

  async dispose(): Promise<unknown[]> {
    return (await this.teacher?.graph.dispose()) ?? [];
  }
}
