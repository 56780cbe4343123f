import range from 'lodash/range.js';
import t from 'tap';
import { divide, keysOf, listingOf, recordedAlias, refuseEmptySplits, setAside } from '#core/train/splits.js';
import { chatAliases } from '#plugins/shared/data/chat.js';
import { configOf, taskOf } from '../../support/fake-trainer.js';

const NONE = new Set();
const tasksOf = (prefix, count) => range(count).map((index) => taskOf(`${prefix}${index}`));
const idsOf = (tasks) => tasks.map(({ id }) => id);
const listed = (splits, env = {}, plugin = 'counter', options = {}) =>
  listingOf({ train: [], test: [], ...splits }, env, { plugin, ...options });
const periodic = (data) => configOf({ grpo: { max_num_steps: 4, val_period: 2 }, data });

t.test('test tasks that are trained on are left out, unless the recipe tests on them', async (t) => {
  const listing = await listed({ train: tasksOf('a', 3), test: [taskOf('a1'), taskOf('b')] });
  const testsWith = (keys) => idsOf(divide(configOf(keys), listing, NONE, []).splits.test);
  t.same(testsWith({}), ['b']);
  t.same(testsWith({ data: { test_on_train: true } }), ['a1', 'b']);
  t.same(testsWith({ grpo: { max_num_steps: 0 } }), ['a1', 'b'], 'a stage without steps trains on nothing');
});

t.test('a split that is needed and empty is refused', async (t) => {
  const refusal = async (splits) => refuseEmptySplits(configOf(), divide(configOf(), await listed(splits), NONE, []));
  await t.rejects(refusal({ test: tasksOf('a', 1) }), { exitCode: 2, message: /no training task/ });
  await t.rejects(refusal({ train: tasksOf('a', 1) }), { exitCode: 2, message: /no test task/ });
  await t.rejects(refusal({ train: tasksOf('a', 2), test: tasksOf('a', 2) }), {
    message: /no held-out task remains[^]*data.test_on_train=true/,
  });
});

t.test('a question is known in another env, in other letters, and under another system prompt', async (t) => {
  const env = { aliases: ({ data }) => chatAliases(data) };
  const chat = (id, user, system) =>
    taskOf(id, 1, { data: [...(system ? [{ role: 'system', content: system }] : []), { role: 'user', content: user }] });
  const taught = await listed({ train: [chat('1', 'what is  2+2?'), chat('2', 'Answer.', 'Cats purr.')] }, env, 'demonstrations');
  const test = [
    chat('1', 'What is 3+3?'),
    chat('x', 'What is 2+2?', 'Be brief.'),
    chat('y', 'Answer.', 'Dogs bark.'),
    chat('z', 'Answer.', 'Cats purr.'),
  ];
  const { overlap } = divide(configOf(), await listed({ test }, env, 'dataset'), new Set(keysOf(taught.train)), []);
  t.same(idsOf(overlap), ['x', 'z'], 'neither an id of another env nor words that several tasks share make a match');
});

t.test('under other options of an env, an id is the same task only with the same data', async (t) => {
  const trained = new Set(keysOf((await listed({ train: [taskOf('q0', 1), taskOf('q1', 1)] }, {}, 'python', { module: 'add.py' })).train));
  const overlapWith = async (options) => {
    const listing = await listed({ test: [taskOf('q0', 1), taskOf('q1', 2)] }, {}, 'python', options);
    return idsOf(divide(configOf(), listing, trained, []).overlap);
  };
  t.same(await overlapWith({ module: 'multiply.py' }), ['q0']);
  t.same(await overlapWith({ module: 'add.py', test_size: 2 }), ['q0', 'q1']);
});

t.test('a recorded episode is a demonstration of its task', async (t) => {
  const taught = await listed(
    { train: [taskOf('step-1.jsonl:1')] },
    { aliases: () => ['', recordedAlias(taskOf('a1'))] },
    'demonstrations',
  );
  t.same(idsOf(divide(configOf(), await listed({ test: tasksOf('a', 3) }), new Set(keysOf(taught.train)), []).overlap), ['a1']);
});

t.test('validation takes a tenth of the training tasks, whatever their order, and only when it is asked for', async (t) => {
  const [train, test] = [tasksOf('a', 50), tasksOf('b', 5)];
  const { splits, trained } = divide(periodic(), await listed({ train, test }), NONE, []);
  t.same([splits.train.length, splits.validation.length, splits.test.length], [45, 5, 5]);
  t.equal(new Set(idsOf([...splits.train, ...splits.validation])).size, 50);
  t.same(
    divide(periodic(), await listed({ train: train.toReversed(), test }), trained, []).splits.validation,
    splits.validation,
    'and on resuming',
  );
  for (const config of [configOf(), periodic({ val_on_test: true })])
    t.same(divide(config, await listed({ train, test }), NONE, []).splits, { train, test });
  t.equal(setAside(periodic(), await listed({ train: tasksOf('a', 3000) }), NONE).length, 256);
  t.equal(setAside(periodic({ val_size: 7 }), await listed({ train }), NONE).length, 7);
  const listing = await listed({ train });
  t.throws(() => setAside(periodic({ val_size: 50 }), listing, NONE), { message: /leaves none of the 50 training tasks/ });
});

t.test("the env's own validation tasks are taken, but for those that are training or test tasks", async (t) => {
  const listing = await listed({ train: tasksOf('a', 3), test: tasksOf('b', 1), validation: ['a0', 'b0', 'c'].map((id) => taskOf(id)) });
  const { splits, unfitToValidate } = divide(periodic(), listing, NONE, []);
  t.same([splits.train.length, idsOf(splits.validation), unfitToValidate], [3, ['c'], 2]);
});
