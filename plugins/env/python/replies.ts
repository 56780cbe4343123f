import type { ValidateFunction } from 'ajv';
import { InputError, type Modality } from 'recipe-rl';

const string = { type: 'string' };
const list = (items: object): object => ({ type: 'array', items });
const record = (required: readonly string[], properties: object): object =>
  ({ type: 'object', required, properties, additionalProperties: false });

const task = record(['id', 'max_steps'], {
  id: string,
  template: string,
  max_steps: { type: 'integer', minimum: 1 },
  tags: { type: 'object', additionalProperties: string },
  data: true,
});

const element = record(['id', 'kind', 'text'], {
  id: { type: 'integer' },
  kind: string,
  text: string,
  checked: { type: 'boolean' },
  value: string,
});

function schemasOf(observes: readonly Modality[]): Record<Method, object> {
  const observation = record(['instruction', ...observes], {
    instruction: string,
    text: string,
    elements: list(element),
    screenshot: string,
    messages: list(record(['role', 'content'], { role: { enum: ['system', 'user', 'assistant', 'tool'] }, content: string })),
    tools: list(record(['name', 'description', 'parameters'], { name: string, description: string, parameters: { type: 'object' } })),
    results: list(string),
  });
  return {
    tasks: record(['train'], { train: list(task), validation: list(task), test: list(task) }),
    reset: observation,
    step: record(['observation', 'over'], { observation, over: { type: 'boolean' } }),
    verdict: record(['goal'], {
      goal: { type: 'boolean' },
      progress: { type: 'number', minimum: 0, maximum: 1 },
      side_effects: list(string),
      score: { type: 'number' },
      facts: { type: 'object' },
    }),
    expert: { type: 'object', required: ['type'], properties: { type: string } },
  };
}

export type Method = 'tasks' | 'reset' | 'step' | 'verdict' | 'expert';

/** Gives a check of each method's reply. A wrong shape is a slip in the user's class, so it ends the run. */
export async function replyChecker(name: string, observes: readonly Modality[]): Promise<(method: Method, reply: unknown) => void> {
  const { Ajv } = await import('ajv');
  const ajv = new Ajv();
  const schemas = schemasOf(observes);
  const compiled: Partial<Record<Method, ValidateFunction>> = {};
  return (method, reply) => {
    const validate = (compiled[method] ??= ajv.compile(schemas[method]));
    if (validate(reply)) return;
    const { instancePath, message, params } = validate.errors![0]!;
    const problem = 'additionalProperty' in params ? `has the unknown key '${params.additionalProperty}'` : message;
    const hint = observes.includes(params.missingProperty)
      ? 'env.observes lists what every observation holds'
      : 'see docs/environments/python.md';
    throw new InputError(`${name}: what ${method}() returned${instancePath && `, at ${instancePath},`} ${problem}\n  ${hint}`);
  };
}
