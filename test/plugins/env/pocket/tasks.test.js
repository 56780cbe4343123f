import t from 'tap';
import { Random } from '#core/base/random.js';
import { drawDrills } from '#plugins/env/pocket/drills.js';
import { TEMPLATES } from '#plugins/env/pocket/goals.js';
import { TOPICS } from '#plugins/env/pocket/lexicon.js';
import { sceneOf } from '#plugins/env/pocket/session.js';
import { randomOf } from '#plugins/env/pocket/tasks.js';
import { act } from '#plugins/env/pocket/touch.js';
import { view } from '#plugins/env/pocket/view.js';
import { demonstrate, openBlind, pocketSplits, tap } from '../../../support/pocket.js';

const SUCCESS = { goal: true, progress: 1, sideEffects: [] };
const { train, test } = pocketSplits({ train_size: 500, test_size: 300 });
const lessons = pocketSplits({ train: 'lessons', train_size: 1600 }).train;

function randomAction(random) {
  const others = [
    { type: 'back' },
    { type: 'home' },
    { type: 'type', text: 'x' },
    { type: 'swipe', from: [0, 0.9], to: [0, random.next()] },
  ];
  return random.next() < 0.75 ? tap(random.int(4), random.int(8)) : random.pick(others);
}

t.test('every template fails untouched, and its expert succeeds in the stated steps', async (t) => {
  const used = new Set();
  for (const template of TEMPLATES) {
    const outcomes = new Set();
    for (const task of [...train, ...test].filter((task) => task.template === template.name)) {
      const session = await openBlind(task);
      const untouched = await session.verdict();
      const actions = await demonstrate(session);
      for (const action of actions) used.add(action.type);
      outcomes.add(JSON.stringify([untouched, actions.length, await session.verdict()]));
    }
    const expected = [{ goal: false, progress: 0, sideEffects: [] }, template.steps, SUCCESS];
    t.strictSame([...outcomes], [JSON.stringify(expected)], template.name);
  }
  t.strictSame([...used].sort(), ['back', 'home', 'swipe', 'tap', 'type']);
  t.strictSame([...new Set(TEMPLATES.map((template) => template.steps))].sort(), [1, 2, 3, 4, 5, 6]);
  t.ok(TEMPLATES.length >= 24);
});

t.test('tasks chooses templates and apps, and switch_app starts each in another app', async (t) => {
  const chosen = pocketSplits({ tasks: ['shop', 'clock.add'], switch_app: true, train_size: 8, test_size: 20 });
  const steps = new Set();
  for (const task of chosen.test) {
    const [session, { phone, goals }] = [await openBlind(task), sceneOf(task)];
    const { length } = await demonstrate(session);
    t.strictSame([await session.verdict(), phone.front === goals[0].app, task.maxSteps], [SUCCESS, false, length + 3], task.id);
    steps.add(`${task.template} ${length}`);
  }
  t.strictSame([...steps].sort(), ['clock.add 6', 'shop.buy 5', 'shop.buy_two 6', 'shop.launch_buy 5', 'shop.star 3']);
  t.notOk(chosen.test.some(({ id }) => test.some((task) => task.id === id)), 'they are other tasks than the plain ones');
  t.throws(() => pocketSplits({ tasks: ['shop.sell'] }), /no template or app called shop.sell\n.*shop.buy/);
  t.throws(() => pocketSplits({ tasks: ['shop'], train: 'lessons' }), /none of the templates that lessons teach/);
});

t.test('every lesson is demonstrated correctly', async (t) => {
  const others = [{ cards: 1 }, { share: 1, words: 3, reading: 0.25, locating: 0.25, vocabulary: [3, 72] }];
  const wrong = [];
  for (const task of [...lessons, ...others.flatMap((drills) => pocketSplits({ train: 'lessons', drills, train_size: 200 }).train)]) {
    const session = await openBlind(task);
    const before = await session.verdict();
    const turns = (await demonstrate(session)).length + (task.template === 'drill' ? 0 : 1);
    const { goal, sideEffects } = await session.verdict();
    if (before.goal || !goal || sideEffects.length > 0 || turns > task.maxSteps) wrong.push(task.id);
  }
  t.strictSame(wrong, []);
});

t.test('without gestures, taps and typing do every task, and no template that they can do is left out', async (t) => {
  const gestured = async (task) => (await demonstrate(await openBlind(task))).some(({ type }) => type !== 'tap' && type !== 'type');
  const plain = pocketSplits({ gestures: false, train: 'lessons', train_size: 300, test_size: 66 });
  const wrong = [];
  for (const task of [...plain.train, ...plain.test]) if (await gestured(task)) wrong.push(task.id);
  t.strictSame(wrong, []);
  const possible = [];
  for (const task of test.slice(0, TEMPLATES.length)) if (!(await gestured(task))) possible.push(task.template);
  t.strictSame([...new Set(plain.test.map((task) => task.template))], possible);
  t.equal(possible.length, 22);
});

t.test('a drill fails on another answer', async (t) => {
  const verdicts = new Set();
  for (const task of lessons.filter((task) => task.template === 'drill').slice(0, 200)) {
    const session = await openBlind(task);
    const answer = await session.expert();
    const reversed = { ...answer, from: answer.to, to: answer.from };
    await session.step({ tap: tap(0, 0), type: { type: 'type', text: '?' }, swipe: reversed, back: { type: 'home' } }[answer.type]);
    verdicts.add((await session.verdict()).goal);
  }
  t.strictSame([...verdicts], [false]);
});

t.test('after random actions the tiles still cover the screen, and the expert recovers', async (t) => {
  const problems = [];
  for (const task of [...test.slice(0, 120), ...lessons.filter((task) => task.template === 'practice').slice(0, 120)]) {
    const random = new Random(task.id);
    const [session, { phone }] = [await openBlind(task), sceneOf(task)];
    for (let step = 0; step < 10; step++) {
      const action = randomAction(random);
      await session.step(action);
      act(phone, action);
      if (view(phone).reduce((area, tile) => area + tile.width * tile.height, 0) !== 128 * 256) problems.push(`gap in ${task.id}`);
    }
    const last = (await demonstrate(session)).at(-1);
    const { goal, sideEffects } = await session.verdict();
    const lost = last?.type === 'abort' && sideEffects.some((effect) => effect.endsWith('deleted'));
    if (!goal && !lost) problems.push(`stuck in ${task.id}`);
  }
  t.strictSame(problems, []);
});

t.test('no training draws a test parameter or a test layout', async (t) => {
  const english = new Map(
    Object.values(TOPICS).flatMap((words) =>
      words.flatMap((word) => [
        [word.zh, word.en],
        [word.en, word.en],
      ]),
    ),
  );
  const facts = ({ phone, goals = [] }) => [
    ...goals.map((goal) => `${goal.app} ${english.get(goal.item)}`),
    ...phone.apps.map((app) =>
      app.items
        .slice(0, 6)
        .map((item) => english.get(item.name))
        .join(),
    ),
  ];
  const start = (task) => (task.template === 'drill' ? drawDrills(task.data.settings, randomOf(task.data)) : sceneOf(task));
  const drawn = new Set([...train, ...lessons].flatMap((task) => facts(start(task))));
  t.strictSame(
    test.flatMap((task) => facts(start(task))).filter((fact) => drawn.has(fact)),
    [],
  );
  const moreTraining = pocketSplits({ train_size: 500, train_seed: 1 })
    .train.map(sceneOf)
    .flatMap(({ phone }) => facts({ phone }));
  t.ok(
    moreTraining.some((layout) => drawn.has(layout)),
    'the check can see an overlap: train layouts do recur',
  );
});

t.test('the seen_by tag is true', async (t) => {
  const tagsOf = (tasks) => [...new Set(tasks.flatMap((task) => task.tags?.seen_by ?? []))];
  t.strictSame(tagsOf(lessons), ['base']);
  t.strictSame(tagsOf(train), ['base', 'grpo']);
  t.strictSame(tagsOf(test), ['base', 'grpo', 'none']);
  const visited = lessons.filter((task) => task.template !== 'drill').map(sceneOf);
  const apps = new Set(visited.flatMap(({ phone, goals }) => [phone.front, ...goals.map((goal) => goal.app)]));
  t.strictSame(
    ['clock', 'music', 'shop', 'todo'].filter((app) => apps.has(app)),
    [],
    'the base is never inside these',
  );
});

t.test('a task alone decides its start, also after a trip through JSON', async (t) => {
  t.strictSame(sceneOf(JSON.parse(JSON.stringify(test[9]))), sceneOf(test[9]));
  t.notSame(sceneOf(pocketSplits({ train_size: 1, test_seed: 1 }).test[9]), sceneOf(test[9]));
  t.equal(new Set([...train, ...test].map((task) => task.id)).size, 800);
  t.strictSame([...new Set(test.map((task) => sceneOf(task).phone.language))].sort(), ['en', 'zh']);
});

t.test('a screen on which an item has nothing left to do still gives its drills', async (t) => {
  const { train: drills } = pocketSplits({ train: 'lessons', drills: { share: 1, cards: 0 }, train_size: 8000 });
  const screens = drills.filter(({ data }) => data.index === 0).map(({ data }) => drawDrills(data.settings, randomOf(data)));
  t.ok(screens.length > 500 && screens.every((screen) => screen.drills.every(({ answer }) => answer.type)));
});
