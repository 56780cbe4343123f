import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { Graph } from '#core/plugin/graph.js';
import shuffled from '#plugins/advantage/shuffled.js';
import grpoAdvantage from '#plugins/advantage/grpo.js';
import { configOf } from '../../support/fake-trainer.js';

/** A graph of plugins that only log their life. `changes` are laid over each slot's plugin, and `built` over what it creates. */
function graphOf({ changes = {}, built = {}, keys = {}, modelType = 'toy', plugins = [] } = {}) {
  const config = configOf(keys);
  const log = [];
  const text = { observes: ['text'], actions: ['tap'] };
  const facts = { env: text, agent: text, corruption: text, model: { architecture: { sees: false } } };
  const plugin = (slot, name) => ({
    slot,
    name,
    schema: { type: 'object', properties: { depth: { default: 3 } } },
    modelTypes: ['toy'],
    create: (options, context) => ({
      options,
      context,
      start: async () => void log.push(`start ${slot}`),
      dispose: async () => void log.push(`dispose ${slot}`),
      ...facts[slot],
      ...built[slot],
    }),
    ...changes[slot],
  });
  const slots = Object.entries(configOf({ model: { plugin: 'toy' } })).filter(([, value]) => value.plugin);
  const defaults = slots.map(([slot, value]) => plugin(slot, value.plugin));
  const graph = new Graph(config, [...defaults, plugin('corruption', 'blur'), ...plugins], async () => {
    log.push('open model');
    return { name: 'org/toy', config: { model_type: modelType } };
  });
  return { graph, log, of: (verb) => log.filter((line) => line.startsWith(verb)).map((line) => line.split(' ')[1]) };
}

t.test('plugins get what they need, start after it, and are disposed in reverse', async (t) => {
  const { graph, of } = graphOf({ changes: { env: { needs: ['backend'] } }, keys: { corruption: { blur: { radius: 2 } } } });
  const slots = await graph.build();
  t.equal(slots.env.context.backend, slots.backend);
  t.same(slots.corruption.map(({ options }) => options), [{ radius: 2 }]);
  t.same(slots.model.options, { depth: 3 }, 'model: auto is picked by model_type, and gets its defaults');
  t.same(of('start'), [], 'building starts nothing');
  await graph.start();
  await Promise.all([graph.dispose(), graph.dispose()]);
  t.same(of('start').slice(0, 2), ['backend', 'env']);
  t.same(of('dispose'), of('start').toReversed());
});

t.test('all are disposed when one fails to start and another to stop', async (t) => {
  const fail = (message) => () => Promise.reject(new Error(message));
  const { graph, of } = graphOf({ built: { agent: { start: fail('no start') }, backend: { dispose: fail('no stop') } } });
  await graph.build();
  await t.rejects(graph.start(), { message: 'no start' });
  t.same((await graph.dispose()).map((error) => error.message), ['no stop']);
  t.same([of('start'), of('dispose').slice(-2)], [['env'], ['agent', 'env']]);
});

t.test('disposal waits for a start that is under way, and no other begins', async (t) => {
  const { graph, log, of } = graphOf({ built: { env: { start: () => setTimeout(10).then(() => log.push('launched')) } } });
  await graph.build();
  await Promise.all([t.rejects(graph.start()), graph.dispose()]);
  t.same([log.slice(0, 2), of('start')], [['open model', 'launched'], []]);
});

t.test('what cannot work is refused, before the model is opened where that can be known', async (t) => {
  const screens = { observes: ['screenshot'] };
  const cases = [
    [{ changes: { kl: { needs: ['objective'] }, objective: { needs: ['kl'] } } }, /cycle: kl → objective → kl/],
    [{ changes: { reward: { needs: ['judge'] } } }, /reward success needs judge, which is not a slot/],
    [{ keys: { kl: { plugin: 'k9' } } }, /kl: there is no plugin named k9\n {2}known: none/],
    [{ built: { agent: screens } }, /agent words reads screenshot, but env counter shows only text/],
    [{ built: { agent: { actions: ['tap', 'swipe'] } } }, /agent words may swipe, but env counter takes only tap/],
    [{ built: { corruption: screens }, keys: { corruption: { blur: {} } } }, /corruption blur changes screenshot.*\n.*~corruption.blur/],
    [
      { built: { corruption: screens, env: { observes: ['text', 'screenshot'] } }, keys: { corruption: { blur: {} } } },
      /corruption blur changes screenshot, but agent words reads only text/,
    ],
    [{ changes: { agent: { create: (_, { modelFiles }) => modelFiles } } }, /add 'model' to its needs/],
    [{ built: { env: screens, agent: screens } }, /reads screenshots, but org\/toy is a text model/, 'open model'],
    [{ modelType: 'mamba' }, /org\/toy has model_type "mamba".*\n.*types: toy/, 'open model'],
  ];
  for (const [options, message, ...events] of cases) {
    const { graph, log } = graphOf(options);
    await t.rejects(graph.build(), { exitCode: 2, message }, message.source);
    t.same(log, events);
  }
});

t.test("a wrapping plugin gets the other built, with that one's options checked", async (t) => {
  const plugins = [shuffled, grpoAdvantage];
  const build = (estimator) => graphOf({ plugins, keys: { advantage: { plugin: 'shuffled', estimator } } }).graph.build();
  const { advantage } = await build({ plugin: 'grpo', normalize: false });
  const episodes = [1, 0].map((value) => ({ group: 0, score: { value } }));
  t.same(advantage.estimate(episodes, { shuffled: (values) => values.toReversed() }), [-0.5, 0.5]);
  await t.rejects(build({ plugin: 'grpo', normalise: false }), { message: /advantage.estimator.normalise is not a key of grpo/ });
});
