import t from 'tap';
import { Random } from '#core/base/random.js';
import { imageFromRgb } from '#core/model/images/image.js';
import { withWallpaper } from '#plugins/env/pocket/disturbances.js';
import { sessionOpener } from '#plugins/env/pocket/session.js';
import { view } from '#plugins/env/pocket/view.js';
import { created, flatImage } from '../../../support/corruption.js';
import { demonstrate, pocketSplits, tap } from '../../../support/pocket.js';

const SUCCESS = { goal: true, progress: 1, sideEffects: [] };
const tasks = pocketSplits({ test_size: 90 }).test;
const taskOf = (name) => tasks.find(({ template }) => template === name);
/** Its screenshots are the tiles that would be drawn. */
const open = sessionOpener(async (phone) => JSON.stringify(view(phone)));

async function disturbed(task, type, more = {}) {
  const session = await open(task);
  return { session, seen: await session.disturb({ type, ...more }, new Random(task.id)) };
}

/** The expert's actions on the undisturbed phone. */
async function playAsIfCalm(session, task) {
  for (const action of await demonstrate(await open(task))) await session.step(action);
  return (await session.verdict()).goal;
}

t.test('every task shows each disturbance, and can still be done in its turns', async (t) => {
  for (const type of ['second_app', 'stray_touch', 'minimize', 'lock', 'disconnect', 'skip_setup']) {
    const faults = [];
    for (const task of tasks) {
      const { session, seen } = await disturbed(task, type, { steps: 2 });
      const isAtHome = task.template.includes('launch') && ['minimize', 'skip_setup'].includes(type);
      if ((seen.screenshot === session.first.screenshot) !== isAtHome) faults.push(`${task.id}: not shown`);
      if ((await session.verdict()).progress > 0) faults.push(`${task.id}: done for the agent`);
      if ((await demonstrate(session)).length >= task.maxSteps) faults.push(`${task.id}: too few turns`);
      if (JSON.stringify(await session.verdict()) !== JSON.stringify(SUCCESS)) faults.push(`${task.id}: not solved`);
    }
    t.same(faults, [], type);
  }
});

t.test('an agent that takes no notice fails', async (t) => {
  const cases = [
    ...['contacts.call', 'chat.send', 'music.play', 'shop.buy'].map((name) => [name, 'disconnect', false]),
    ['todo.add', 'disconnect', true],
    ['settings.turn_on', 'lock', false],
    ['settings.turn_on', 'minimize', false],
    ['contacts.add', 'second_app', false],
  ];
  for (const [name, type, goal] of cases) {
    t.equal(await playAsIfCalm((await disturbed(taskOf(name), type)).session, taskOf(name)), goal, `${name} ${type}`);
  }
});

t.test('a stray touch is not held against the agent, but its own slip is', async (t) => {
  const { session } = await disturbed(taskOf('settings.turn_on'), 'stray_touch');
  t.same((await session.verdict()).sideEffects, []);
  for (const row of [1, 2, 3, 4]) await session.step(tap(0, row));
  t.ok((await session.verdict()).sideEffects.length >= 2);
});

t.test('the instruction takes up the set-up that was skipped', async (t) => {
  const task = taskOf('contacts.back_open');
  const once = await disturbed(task, 'skip_setup', { steps: 1 });
  t.equal(once.seen.instruction, once.session.first.instruction);
  t.equal((await demonstrate(once.session)).length, 1);
  const { session, seen } = await disturbed(task, 'skip_setup', { steps: 2 });
  t.match(seen.instruction, /^(go to Contacts, then |进入联系人，再)/);
  t.equal((await session.step({ type: 'back' })).observation.instruction, seen.instruction);
});

t.test('the wallpaper replaces the home background, tints a page, and spares the rest', async (t) => {
  const screen = imageFromRgb(3, 1, Uint8Array.of(0x27, 0x36, 0x5c, 0xf1, 0xf3, 0xf7, 255, 255, 255));
  t.same([...withWallpaper(screen, flatImage(6, 2, 0)).rgb], [0, 0, 0, 157, 158, 161, 255, 255, 255]);
});

t.test('lessons cannot be disturbed', async (t) => {
  t.same((await created('env', 'pocket', { train: 'lessons' })).disturbances, []);
});

t.test('without gestures, it offers just the disturbances that taps and typing can undo', async (t) => {
  const undone = [];
  for (const type of ['second_app', 'stray_touch', 'minimize', 'lock', 'disconnect', 'skip_setup', 'wallpaper']) {
    const actions = [];
    for (const task of type === 'wallpaper' ? [] : pocketSplits({ gestures: false, test_size: 66 }).test) {
      actions.push(...(await demonstrate((await disturbed(task, type, { steps: 2 })).session)));
    }
    if (actions.every((action) => action.type === 'tap' || action.type === 'type')) undone.push(type);
  }
  t.same((await created('env', 'pocket', { gestures: false })).disturbances, undone);
});
