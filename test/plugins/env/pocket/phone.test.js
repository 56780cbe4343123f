import t from 'tap';
import { APPS } from '#plugins/env/pocket/apps.js';
import { instructionFor, judge } from '#plugins/env/pocket/goals.js';
import { newApp } from '#plugins/env/pocket/phone.js';
import { act } from '#plugins/env/pocket/touch.js';
import { view } from '#plugins/env/pocket/view.js';
import { tap } from '../../../support/pocket.js';

/** Every app lists A to H, unmarked. The icons are Settings, Contacts, Chat, Clock in row 4, and Music, Shop, To-do in row 6. */
function phoneIn(front, language = 'en') {
  const apps = Object.values(APPS).map((design) => newApp(design, [...'ABCDEFGH'].map((name) => ({ name, marks: [], sent: [] }))));
  return { language, clock: 9 * 3600, front, apps };
}

const type = (text) => ({ type: 'type', text });
const [back, home] = [{ type: 'back' }, { type: 'home' }];
const swipeUp = { type: 'swipe', from: [0.5, 0.8], to: [0.5, 0.3] };
const swipeDown = { type: 'swipe', from: [0.5, 0.3], to: [0.5, 0.8] };
const sendHi = [tap(0, 7), type('hi'), tap(3, 5)];

// [name, goals as `app verb item text`, actions, progress, side effects]
const CASES = [
  ['a switch takes its whole row in Settings', ['settings turnOn B'], [tap(0, 2)], 1, []],
  ['but not in Clock', ['clock turnOn B'], [tap(0, 2)], 0, []],
  ['where only the switch does', ['clock turnOn B'], [tap(3, 2)], 1, []],
  ['the wrong row is a side effect', ['clock turnOn B'], [tap(3, 1)], 0, ['clock/A: on']],
  ['also when the goal is met', ['clock turnOn B'], [tap(3, 1), tap(3, 2)], 1, ['clock/A: on']],
  ['unless it is undone', ['clock turnOn B'], [tap(3, 1), tap(3, 1), tap(3, 2)], 1, []],
  ['a side effect in another app', ['clock turnOn B'], [tap(3, 2), home, tap(0, 4), tap(1, 3)], 1, ['settings/C: on']],
  ['one check of two', ['clock turnOn A', 'clock turnOn B'], [tap(3, 2)], 0.5, []],
  ['a swipe stops at the end of the list', ['settings turnOn H'], [swipeUp, swipeUp, tap(0, 6)], 1, []],
  ['and at its start', ['settings turnOn A'], [swipeUp, swipeDown, tap(0, 1)], 1, []],
  ['a point beyond the screen lands on its edge', ['clock turnOn A'], [{ type: 'tap', point: [1, 0.2] }], 1, []],
  ['a basket is not a purchase', ['shop buy A'], [tap(3, 1), tap(1, 7)], 0, []],
  ['paying is', ['shop buy A'], [tap(3, 1), tap(1, 7), tap(3, 7)], 1, []],
  ['Cancel keeps the item', ['todo delete A'], [tap(3, 1), tap(3, 7)], 0, []],
  ['OK deletes it', ['todo delete A'], [tap(3, 1), tap(0, 7)], 1, []],
  ['a sheet shields the page under it', ['todo tick B'], [tap(3, 1), tap(2, 2)], 0, []],
  ['a row plays in Music', ['music star A'], [tap(0, 1)], 0, ['music/A: playing']],
  ['its menu stars', ['music star A'], [tap(3, 1), tap(0, 5)], 1, []],
  ['text needs a focused field', ['clock add Z'], [tap(3, 7), type('Z'), tap(3, 1)], 0, []],
  ['and Save', ['contacts add Z'], [tap(3, 7), type('Z'), back], 0, []],
  ['typing appends', ['contacts add YZ'], [tap(3, 7), type('Y'), type('Z'), tap(3, 1)], 1, []],
  ['any name is only a name', ['contacts add Z'], [tap(3, 7), type('__proto__'), tap(3, 1)], 0, ['contacts/__proto__: added']],
  ['a message sent twice', ['chat send A hi'], [tap(0, 1), ...sendHi, ...sendHi], 1, ['chat/A: sent hi']],
  ['back never leaves the app', ['contacts open B'], [tap(0, 1), back, back, tap(0, 2)], 1, []],
  ['an app resumes where it was left', ['contacts open A'], [tap(0, 1), home, tap(1, 4)], 1, []],
  ['a page behind the home screen is not open', ['contacts open A'], [tap(0, 1), home], 0, []],
];

function goalsOf(lines) {
  return lines.map((line) => line.split(' ')).map(([app, verb, item, text]) => ({ app, verb, item, text }));
}

for (const [name, lines, actions, progress, sideEffects] of CASES) {
  const goals = goalsOf(lines);
  const phone = phoneIn(goals[0].app);
  for (const action of actions) act(phone, action);
  t.strictSame(judge(phoneIn(goals[0].app), phone, goals), { goal: progress === 1, progress, sideEffects }, name);
}

t.test('instructions', async (t) => {
  const goals = goalsOf(['chat send A hi', 'clock turnOn B']);
  t.equal(instructionFor(phoneIn('chat'), goals), 'send hi to A, then go to Clock, then turn on B');
  t.equal(instructionFor(phoneIn(null, 'zh'), goals.slice(0, 1)), '进入聊天，再发送hi给A');
});

t.test('the clock moves with actions alone', async (t) => {
  const phone = phoneIn('chat');
  for (const action of [tap(0, 1), ...sendHi]) act(phone, action);
  t.strictSame(phone.apps[2].items[0].sent, [{ text: 'hi', at: 9 * 3600 + 16 }]);
});

t.test('typed text stays text', async (t) => {
  const phone = phoneIn('contacts');
  const html = () => view(phone).map((tile) => tile.html).join('');
  for (const action of [tap(3, 7), type('<img src=x>'), tap(3, 1), tap(0, 1)]) {
    act(phone, action);
    t.notMatch(html(), '<img');
  }
  t.match(html(), '&lt;img src=x&gt;');
});
