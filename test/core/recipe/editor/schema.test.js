import { Ajv } from 'ajv';
import t from 'tap';
import { editorSchema } from '#core/recipe/editor/schema.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';

const closed = (properties, more) => ({ type: 'object', additionalProperties: false, properties, ...more });

const tree = closed(
  {
    size: { $ref: '#/definitions/count' },
    shape: { oneOf: [closed({ kind: { const: 'box' }, side: { type: 'number' } }, { required: ['kind'] }), closed({ r: true })] },
    child: { $ref: '#' },
    limit: { type: 'integer', nullable: true },
    title: { type: 'string', pattern: '^[a-z]+$' },
    required: { type: 'boolean' },
  },
  { $id: 'tree', required: ['size'], definitions: { count: { type: 'integer', minimum: 1 } } },
);

const schema = editorSchema([
  ...builtins,
  { slot: 'reward', name: 'my/tree', schema: tree },
  { slot: 'reward', name: 'text', schema: closed({ size: { type: 'string', enum: ['big'] } }) },
  { slot: 'kl', name: 'anything', schema: {} },
  { slot: 'clipping', name: 'asymmetric', schema: closed({ mine: { $ref: 'other.json' } }) },
]);

// Compiling also checks the schema against draft-07's own.
const accepts = new Ajv({ strict: false, code: { optimize: false } }).compile(schema);
const reward = (options) => ({ reward: { plugin: 'my/tree', ...options } });

for (const [name, file, expected] of [
  ['a required option may come from another file', reward({}), true],
  ['a reference is followed', reward({ size: 0 }), false],
  ['and its value may be deferred', reward({ size: '${seed}' }), true],
  ['a part of a value may fit several alternatives', reward({ shape: {} }), true],
  ['but must fit one', reward({ shape: { side: 'wide' } }), false],
  ['a schema may contain itself', reward({ child: { child: { size: 1 } } }), true],
  ["ajv's nullable", reward({ limit: null }), true],
  ['options named like keywords', reward({ title: 'abc', required: true }), true],
  ['a pattern holds', reward({ title: 'ABC' }), false],
  ['but not for an interpolation', reward({ title: 'a${seed}' }), true],
  ["without a name, an option of two plugins takes either's values", { reward: { size: 'big' } }, true],
  ['and no others', { reward: { size: 'small' } }, false],
  ["with a name, only that plugin's", reward({ size: 'big' }), false],
  ['a plugin with an open schema takes any option', { kl: { plugin: 'anything', x: 1 } }, true],
  ['and so does its slot, without a name', { kl: { x: 1 } }, true],
  ['but not its neighbour', { kl: { plugin: 'k3', x: 1 } }, false],
  ["a project's plugin hides a built-in one", { clipping: { plugin: 'asymmetric', low: 0.1 } }, false],
  ['a reference to another document is not followed', { clipping: { plugin: 'asymmetric', mine: 1 } }, true],
]) {
  t.equal(accepts(file), expected, name);
}

await t.test('what a lock file holds is accepted', async (t) => {
  const acceptsLock = new Ajv({ strict: false, code: { optimize: false } }).compile(editorSchema(builtins));
  for (const [name, ...overrides] of [['miniwob-grpo'], ['mobilegym-sim2real', 'advantage=shuffled', 'corruption=[blank]']]) {
    const { lockable } = await loadRecipe(name, overrides, { plugins: builtins });
    t.ok(acceptsLock({ lock: { format: 1, name }, ...lockable }), name, { errors: acceptsLock.errors });
  }
});
