// What each method of a Python env must return. An unknown key is refused, since it is most likely a misspelt one.
import pick from 'lodash/pick.js';
import { InputError, type Modality } from 'recipe-rl';
import { shapeFault, shapes } from 'recipe-rl/experimental';

export type Method = 'tasks' | 'reset' | 'step' | 'verdict' | 'expert';

const { string, number, count, list, map } = shapes;
const [boolean, object] = [{ type: 'boolean' }, { type: 'object' }];
const record = (required: object, optional?: object): object => ({ ...shapes.record(required, optional), additionalProperties: false });

const tasks = list(record({ id: string, max_steps: count }, { template: string, tags: map(string), data: true }));
const OBSERVED = {
  text: string,
  elements: list(record({ id: { type: 'integer' }, kind: string, text: string }, { checked: boolean, value: string })),
  screenshot: string,
  messages: list(record({ role: { enum: ['system', 'user', 'assistant', 'tool'] }, content: string })),
  tools: list(record({ name: string, description: string, parameters: object })),
  results: list(string),
};
const progress = { ...number, minimum: 0, maximum: 1 };

/** Gives a check of each method's reply. A wrong shape is a slip in the user's class, so it ends the run. */
export function replyChecker(name: string, observes: readonly Modality[]): (method: Method, reply: unknown) => void {
  const observation = record({ instruction: string, ...pick(OBSERVED, observes) }, OBSERVED);
  const replies: Record<Method, object> = {
    tasks: record({ train: tasks }, { validation: tasks, test: tasks }),
    reset: observation,
    step: record({ observation, over: boolean }, { reward: number }),
    verdict: record({ goal: boolean }, { progress, side_effects: list(string), score: number, facts: object }),
    expert: shapes.record({ type: string }),
  };
  return (method, reply) => {
    const fault = shapeFault(replies[method], reply);
    if (fault === undefined) return;
    const isObserved = observes.some((field) => [field, `observation.${field}`].some((path) => fault === `${path} is missing`));
    const hint = isObserved ? 'env.observes lists what every observation holds' : 'see docs/environments/python.md';
    throw new InputError(`${name}: in what ${method}() returned, ${fault}\n  ${hint}`);
  };
}
