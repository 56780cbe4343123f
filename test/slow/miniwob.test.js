import t from 'tap';
import elementList from '#plugins/agent/element_list.js';
import { expert, firstElement, startMiniwob, successRate } from '../support/miniwob.js';

const TASKS = ['click-button', 'click-link', 'click-widget', 'click-option'];

/** Answers from the observation alone, so it shows that the listing holds what a policy needs. */
function reader({ instruction, elements }) {
  const kind = /^Click on a "(.*)" widget/.exec(instruction)?.[1];
  if (kind) return elements.find((element) => element.kind === kind).id;
  const label = (/^Select (.*) and click/.exec(instruction) ?? /"(.*)"/.exec(instruction))[1];
  const named = elements.find(({ text }) => text === label);
  return named.checked ? elements.at(-1).id : named.id;
}

t.setTimeout(1200_000);
const env = await startMiniwob(t);
const { train, test } = await env.tasks();
const firstOf = async (task) => (await env.reset(task)).first;

for (const name of TASKS) {
  t.test(name, async (t) => {
    const tasks = test.filter(({ template }) => template === name);
    t.equal(tasks.length, 100);
    t.equal(await successRate(env, tasks, expert), 1, 'the expert wins all');
    t.equal(await successRate(env, tasks, reader), 1, 'so does reading the listing');
    const baseline = await successRate(env, tasks, firstElement);
    t.ok(baseline > 0.1 && baseline < 0.5, `the first element wins ${baseline}`);
  });
}

t.test('a listing depends on its seed alone, not on the episodes before it', async (t) => {
  const forwards = await Promise.all(test.map(firstOf));
  const backwards = await Promise.all(test.toReversed().map(firstOf));
  t.same(backwards.toReversed(), forwards);
});

t.test('no test prompt is a training prompt, and the test split does not depend on the size of the other', async (t) => {
  const agent = elementList.create({ system_prompt: '' });
  const prompts = (tasks) => Promise.all(tasks.map(async (task) => JSON.stringify(agent.messages(await firstOf(task), []))));
  const [seen, held] = [new Set(await prompts(train)), new Set(await prompts(test))];
  t.equal(held.size, 400);
  t.same([...held].filter((prompt) => seen.has(prompt)), []);
  t.same((await (await startMiniwob(t, { train_listings: 1 })).tasks()).test, test);
});

t.test('an episode left open does not time out', async (t) => {
  const session = await env.reset(test[0]);
  await new Promise((resolve) => setTimeout(resolve, 10_500));
  await session.step(await session.expert());
  t.equal((await session.verdict()).goal, true);
});
