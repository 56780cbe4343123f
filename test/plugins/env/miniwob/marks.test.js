import meanBy from 'lodash/meanBy.js';
import t from 'tap';
import { expert, guess, play } from '../../../../scripts/chance.js';
import { startMiniwob } from '../../../support/miniwob.js';

const FORM = `<p id="query"></p><input id="field"><br><button id="send">Send</button><script>
  var WOB_DONE_GLOBAL, WOB_RAW_REWARD_GLOBAL, word, heard;
  Math.seedrandom = (seed) => (word = '<b>w' + seed);
  field.oninput = () => (heard = field.value);
  send.onclick = () => core.endEpisode(heard === word ? 1 : -1);
  var core = {
    startEpisodeReal() { [WOB_DONE_GLOBAL, field.value, heard, query.textContent] = [false, '', '', 'Send "' + word + '".']; },
    endEpisode(reward) { [WOB_DONE_GLOBAL, WOB_RAW_REWARD_GLOBAL] = [true, reward]; },
    getUtterance: () => query.textContent,
  };</script>`;

t.test('a form, from screenshots', async (t) => {
  const root = t.testdir({ miniwob: { 'form.html': FORM } });
  const options = { root, tasks: ['form'], max_clicks: { form: 2 }, train_listings: 1, test_listings: 6, marks: true };
  const env = await startMiniwob(t, { ...options, typing: true });
  const { test } = await env.tasks();
  t.strictSame([env.observes, env.actions], [['elements', 'screenshot'], ['click', 'type']]);

  await t.test('the expert types and sends, by the numbers of the marks', async (t) => {
    const played = await Promise.all(test.map((task) => play(env, task, expert)));
    for (const [index, { turns, success }] of played.entries()) {
      const [field, send] = turns[0].observation.elements.map(({ id }) => id);
      const text = `<b>w${test[index].data.seed}`;
      t.strictSame(turns.map(({ action }) => action), [{ type: 'type', element: field, text }, { type: 'click', element: send }]);
      t.ok(success);
    }
    t.ok(new Set(played.map(({ turns }) => turns[1].action.element)).size > 1, 'Send has no number of its own');
  });

  await t.test('equal states have equal screenshots', async (t) => {
    const [session, other] = [await env.reset(test[0]), await env.reset(test[0])];
    const { screenshot, elements } = session.first;
    const [element, unmarked] = [elements[0].id, 10];
    const after = async (action, where = session) => (await where.step(action)).observation.screenshot.hash;
    t.strictSame([screenshot.width, screenshot.height], [480, 630]);
    t.equal(await after({ type: 'click', element }), screenshot.hash, 'the focus does not show');
    t.equal(await after({ type: 'type', element: unmarked, text: 'tea' }), screenshot.hash);
    const typed = await after({ type: 'type', element, text: 'milk' });
    t.not(await after({ type: 'type', element, text: 'tea' }, other), typed);
    t.equal(await after({ type: 'type', element, text: 'milk' }, other), typed, 'a text replaces the one before');
    await t.rejects(session.step({ type: 'type', text: 'tea' }), /only into an element that the action names/);
    await t.rejects(session.step({ type: 'back' }), /only clicks and typing, not back/);
  });

  await t.test('guessing wins a quarter with the marks in sight, and hardly any without', async (t) => {
    const rows = await guess(env, test.slice(0, 2), 12);
    const [shown, blind] = [meanBy(rows, 'any mark shown'), meanBy(rows, 'any of 1 to 9')];
    t.ok(shown > 0.08 && shown < 0.5 && blind < 0.08, `${shown} and ${blind}`);
  });

  await t.test('without env.typing', async (t) => {
    const session = await (await startMiniwob(t, options)).reset(test[0]);
    await t.rejects(session.expert(), /see env.max_clicks and env.typing/);
    await t.rejects(session.step({ type: 'type', element: 1, text: 'tea' }), /only clicks, not type/);
  });
});
