// `reward=sum`, and with it a plugin's `combines`: the parts are validated, built and started as if each stood alone.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { stringify } from 'yaml';
import { problemText } from '#core/config/problem.js';
import { Graph } from '#core/plugin/graph.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { loadRecipe, openRecipe } from '#core/recipe/load.js';
import { shownConfig } from '#core/recipe/secrets.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from '../../support/config-files.js';
import { groupOf } from '../../support/rewards.js';

const events = [];
const properties = { scale: { type: 'number', default: 1 }, api_key: { type: 'string' } };
const length = {
  slot: 'reward',
  name: 'length',
  schema: { type: 'object', additionalProperties: false, properties },
  needs: ['env'],
  check: ({ scale }, { key, error }) => scale === 0 && error([`${key}.scale`], `${key}.scale is 0`),
  create({ scale }, { env, key }) {
    let open = 0;
    return {
      timeLimit: 0.3,
      start: async () => events.push(`start ${key} with ${env.observes}`),
      dispose: async () => events.push(`dispose ${key}`),
      prepare: async (episodes) => events.push(`prepare ${key} ${episodes.length}`),
      async score({ turns: [{ reply: { text } }] }) {
        events.push(`open ${key} ${++open}`);
        await (text === 'hang' ? new Promise(() => {}) : sleep(1));
        open--;
        const value = text === 'nan' ? NaN : scale * text.length;
        return { value, success: text.length > 1, terms: { characters: text.length, scale }, turns: [value] };
      },
    };
  },
};
const plugins = [...builtins, length];

function recipeFile(t, reward, rest) {
  const dir = writeFolder(t, { 'rows.jsonl': '{"prompt": "a", "answer": "b"}\n' });
  const env = { plugin: 'dataset', train_file: join(dir, 'rows.jsonl') };
  const recipe = { recipe: 1, policy: { model_name: 'bundled:tiny-llama' }, grpo: { max_masked_fraction: 1 }, env, agent: 'chat' };
  return join(writeFolder(t, { 'sum.yaml': stringify({ ...recipe, reward: { plugin: 'sum', ...reward }, ...rest }) }), 'sum.yaml');
}

async function scored(t, reward, texts) {
  const { config } = (await loadRecipe(recipeFile(t, reward), [], { plugins })).stages[0];
  const graph = new Graph(config, plugins);
  events.length = 0;
  const trainer = { config, slots: { reward: await graph.buildAlone('reward') }, signal: new AbortController().signal, warn: () => {} };
  await graph.start();
  return scoreEpisodes(trainer, groupOf(texts, { facts: { answers: ['yes'] } })).finally(() => graph.dispose());
}

t.test('the terms are weighted and added, and each part has its life cycle', async (t) => {
  const terms = { right: 'exact_match', size: { plugin: 'length', scale: 2 } };
  const [yes, no] = await scored(t, { terms, weights: { size: -0.25 } }, ['yes', 'no']);
  const inner = { right_correct: 1, size_characters: 3, size_scale: 2 };
  const formula = 'right − 0.25 × size';
  t.strictSame(yes.score, { value: -0.5, success: true, terms: { right: 1, size: 6, ...inner }, formula, turns: [-1.5] });
  t.hasStrict(no.score, { value: -1, success: false });
  const calls = ['start reward.terms.size with messages', 'prepare reward.terms.size 2', 'dispose reward.terms.size'];
  t.strictSame(events.filter((event) => !event.startsWith('open')), calls);
  t.equal((await scored(t, { terms, success_of: 'size' }, ['no']))[0].score.success, true);
  const nested = { terms: { all: { plugin: 'sum', terms, weights: { right: 10 } }, more: 'length' }, weights: { all: 0.5 } };
  t.equal((await scored(t, nested, ['yes']))[0].score.value, 0.5 * (10 + 6) + 3);
});

t.test('each part keeps its limits, and one that fails masks the episode', async (t) => {
  await scored(t, { terms: { one: { plugin: 'length', concurrency: 1 }, many: 'length' } }, ['a', 'b', 'c']);
  const most = (name) => Math.max(...events.filter((event) => event.startsWith(`open reward.terms.${name}`)).map((event) => event.at(-1)));
  t.strictSame([most('one'), most('many')], [1, 3]);
  const episodes = await scored(t, { terms: { right: 'exact_match', size: 'length' } }, ['hang', 'nan', 'ok']);
  t.match(episodes.map(({ error, score }) => error ?? score.value), [/reward.terms.size: .* did not answer/, /size: its value was NaN/, 2]);
});

t.test('a part is overridden like a slot, also in a stage', async (t) => {
  const reward = { terms: { a: { plugin: 'length', scale: 3 }, b: 'success' } };
  const termsOf = async (overrides, rest) => {
    return (await loadRecipe(recipeFile(t, reward, rest), overrides, { plugins })).stages.at(-1).config.reward.terms;
  };
  t.strictSame(await termsOf(['reward.terms.a=exact_match', '~reward.terms.b']), { a: { plugin: 'exact_match', compare: 'exact' } });
  t.hasStrict(await termsOf(['reward.terms.c=length', 'reward.terms.c.scale=${reward.terms.a.scale}']), { c: { scale: 3 } });
  const stages = { one: {}, two: { reward: { terms: { a: 'length', c: 'length' } } } };
  t.hasStrict(await termsOf(['stages.two.reward.terms.c.scale=4'], { stages }), { a: { scale: 3 }, c: { plugin: 'length', scale: 4 } });
});

t.test("a part's secret stays out of the record", async (t) => {
  const recipe = await loadRecipe(recipeFile(t, { terms: { a: { plugin: 'length', api_key: 'sk-4bad5eed77' } } }), [], { plugins });
  const [stage] = recipe.stages;
  t.strictSame([stage.config, shownConfig(recipe, stage)].map(({ reward }) => reward.terms.a.api_key), ['sk-4bad5eed77', '<secret>']);
});

t.test('mistakes are named where they were made', async (t) => {
  const deep = (depth) => (depth === 0 ? 'success' : { plugin: 'sum', terms: { a: deep(depth - 1) } });
  const judge = { plugin: 'judge', url: 'http://127.0.0.1:8000', model: 'm' };
  const cases = [
    [{ terms: { a: 'lenth' } }, /sum.yaml:\d+:\d+ +lenth is not a known reward plugin\s+did you mean length/],
    [{ terms: { a: { plugin: 'length', scal: 1 } } }, /reward.terms.a.scal is not a known key\s+did you mean scale/],
    [{ terms: { a: { plugin: 'length', scale: 'big' } } }, /reward.terms.a.scale must be a number/],
    [{ terms: { a: { plugin: 'length', scale: 0 } } }, /reward.terms.a.scale is 0/],
    [{ terms: { a: { plugin: 'length', weight: 2 } } }, /reward.terms.a.weight is not a known key\s+did you mean reward.weights.a/],
    [{ terms: { a: { plugin: 'function', file: 'gone.mjs' } } }, /reward.terms.a.file names gone.mjs/],
    [{ terms: { a: { plugin: 'function' } } }, /reward.terms.a.file is required/],
    [{ terms: { a: judge } }, /has no rubric\s+set reward.terms.a.rubric or/],
    [{ terms: { a: { scale: 1 } } }, /reward.terms.a names no plugin/],
    [{ terms: { a: null } }, /reward.terms.a must be a plugin's name/],
    [{ terms: { 'a b': 'length' } }, /is not a valid name/],
    [{ terms: ['length'] }, /reward.terms must be a map/],
    [{ terms: {} }, /reward.terms must not have fewer than 1/],
    [{}, /reward.terms is required/],
    [{ terms: { a: 'length' }, weights: { b: 1 } }, /reward.weights.b names no term\s+the terms are a/],
    [{ terms: { a: 'length' }, success_of: 'b' }, /reward.success_of names no term/],
    [deep(9), /lies within more than 8 other plugins/],
  ];
  const errorsOf = async (reward) => (await checkRecipe((await openRecipe(recipeFile(t, reward), { plugins })).draft([]))).errors;
  for (const [reward, expected] of cases) t.match((await errorsOf(reward)).map(problemText).join('\n'), expected, String(expected));
  t.strictSame(await errorsOf(deep(8)), []);
});
