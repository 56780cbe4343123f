// GiGPO and GDPO on recorded batches. The expected values come from test/oracle/advantages.py.
import t from 'tap';
import { imageFromRgb } from '#core/model/images/image.js';
import gdpo from '#plugins/advantage/gdpo.js';
import gigpo from '#plugins/advantage/gigpo.js';
import score from '#plugins/reward/score.js';
import { agree } from '../../support/agree.js';
import { goldenPath, readJson } from '../../support/golden.js';
import { optionsOf } from '../../support/plugin-options.js';

const golden = readJson(goldenPath('advantages.json'));
const context = { config: { reward: { plugin: 'own' } } };
const estimate = (plugin, options, episodes) => plugin.create(optionsOf(plugin, options), context).estimate(episodes);
const picture = (rgb) => imageFromRgb(2, 1, Uint8Array.from(rgb));

t.test("gigpo gives verl-agent's values, on text and on screenshots", async (t) => {
  const episodes = golden.gigpo.episodes.map(({ group, turns: steps }) => {
    const turns = steps.map(({ text, rgb, reward, valid }) => ({
      observation: { instruction: 'walk', text, screenshot: rgb && picture(rgb) },
      ...(valid && { action: { type: 'back' }, reward }),
    }));
    return { group, turns, score: score.create({}, {}).score({ task: { maxSteps: 7 }, turns }, { goal: false }) };
  });
  for (const { options, advantages } of golden.gigpo.cases) {
    agree(t, estimate(gigpo, options, episodes).flat(), advantages, JSON.stringify(options), 1e-6);
  }
});

const turnSeeing = (observation) => ({ observation: { instruction: 'go', ...observation }, action: { type: 'back' } });

t.test('two turns are compared only if all that they saw is equal', async (t) => {
  const compared = (...seen) => {
    const episodes = seen.map((observation, value) => ({ group: 0, score: { value }, turns: [turnSeeing(observation)] }));
    return { 0.5: false, 1: true }[estimate(gigpo, {}, episodes)[1][0]];
  };
  const chat = (last) => ({ messages: [{ role: 'user', content: [{ type: 'image', image: picture([0, 0, 0, 0, 0, last]) }] }] });
  const button = { id: 1, kind: 'button', text: 'OK' };
  t.equal(compared(chat(1), chat(1)), true);
  t.equal(compared(chat(1), chat(2)), false, 'a picture in a message');
  t.equal(compared({ results: ['4'] }, { results: ['5'] }), false, "a tool's result");
  t.equal(compared({ elements: [button] }, { elements: [{ ...button, checked: true }] }), false);
  t.equal(compared({ elements: [button] }, { elements: [{ text: 'OK', kind: 'button', id: 1 }] }), true, 'fields in another order');
});

t.test('a score that names no turn is earned in the last one', async (t) => {
  const turns = ['a', 'b', 'c'].map((text) => ({ ...turnSeeing({ text }), reward: 100 }));
  const episodes = [8, 0].map((value) => ({ group: 0, score: { value }, turns }));
  // The episodes' part is ±4, and the returns are 2, 4, 8 against 0.
  t.strictSame(estimate(gigpo, { gamma: 0.5 }, episodes), [[5, 6, 8], [-5, -6, -8]]);
});

const replies = golden.gdpo.episodes.map(({ group, tokens, terms }) => ({
  group,
  score: { value: 0, terms },
  turns: [{ reply: { tokens: new Array(tokens).fill(1) } }],
}));

t.test("gdpo gives its authors' values and TRL's", async (t) => {
  for (const { options, advantages } of golden.gdpo.cases) {
    agree(t, estimate(gdpo, options, replies), advantages, JSON.stringify(options), 1e-6);
  }
  t.strictSame(estimate(gdpo, golden.gdpo.cases[1].options, replies).slice(-4), [0, 0, 0, 0], 'a group whose terms are all constant');
  t.strictSame(estimate(gdpo, golden.gdpo.cases[0].options, replies.slice(-4)), [0, 0, 0, 0], 'and a whole step of such');
});

t.test('a weight for a term that the reward does not give is refused', async (t) => {
  const message = /a weight for formats, but reward own gave no such term\n {2}its terms are: correctness, format, brevity/;
  t.throws(() => estimate(gdpo, { weights: { formats: 1 } }, replies), { exitCode: 2, message });
});
