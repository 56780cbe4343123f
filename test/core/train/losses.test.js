// From rewards to the gradient in each token's log-probability, against verl and NeMo RL. The values come from test/oracle/losses.py.
import t from 'tap';
import { Random } from '#core/base/random.js';
import { openModel } from '#core/model/hub/open.js';
import { Graph } from '#core/plugin/graph.js';
import { loadRecipe } from '#core/recipe/load.js';
import { gradients, matmul } from '#core/tensor/index.js';
import { samplesOf, splitIntoUpdates } from '#core/train/batch.js';
import { builtins } from '#plugins/index.js';
import { agree } from '../../support/agree.js';
import { counterPlugins, writeCounterRecipe } from '../../support/counter-recipe.js';
import { evaluate } from '../../support/evaluate.js';
import { goldenPath, readJson } from '../../support/golden.js';

const golden = readJson(goldenPath('losses.json'));
const file = writeCounterRecipe(t.testdir(), { policy: { generation: { max_new_tokens: golden.cap } } });

const played = golden.episodes.map(({ group, hops, reward, length }) => ({
  group,
  task: { tags: { hops: String(hops) } },
  ending: length === golden.cap ? 'truncated' : 'done',
  score: { value: reward, terms: {} },
  turns: [{ reply: { tokens: Array(length).fill(0) } }],
}));
const owners = golden.episodes.flatMap(({ length }, index) => Array(length).fill(index));
/** [tokens, tokens]: times a value of each token, it gives each token its episode's mean. */
const means = owners.flatMap((row) => owners.map((column) => (row === column ? 1 / golden.episodes[row].length : 0)));

for (const { source, overrides, ...expected } of golden.cases) {
  t.test(`${source}: ${overrides}`, async (t) => {
    const { config, plugins } = await loadRecipe(file, overrides.split(' '), { plugins: [...builtins, ...counterPlugins()] });
    const slots = await new Graph(config, plugins, () => openModel(config.policy.model_name)).build();
    const episodes = slots.batch.reduce((batch, plugin) => plugin.revise(batch), played);
    const advantages = slots.advantage.estimate(episodes, new Random('unused'));
    const [samples] = splitIntoUpdates(samplesOf(episodes, advantages, config), config);

    const inputs = {
      ...golden.tokens,
      advantage: owners.map((index) => advantages[index]),
      weight: owners.map((index) => samples.find(({ episode }) => episode === index)?.weight ?? 0),
      means: { shape: [owners.length, owners.length], data: means },
    };
    const found = await evaluate(inputs, (tokens) => {
      const sampleMean = (values) => matmul(tokens.means, values.reshape([owners.length, 1])).reshape([owners.length]);
      const loss = slots.objective.loss({ ...tokens, sampleMean }).loss.mul(tokens.weight).sum();
      return { loss, gradient: gradients(loss, [tokens.logprobs])[0] };
    });
    agree(t, episodes.map(({ score }) => score.value), expected.rewards, 'rewards', 1e-6);
    agree(t, advantages, expected.advantages, 'advantages', 1e-6);
    agree(t, found.loss, [expected.loss], 'loss', 1e-5);
    agree(t, found.gradient, expected.gradient, 'gradient', 1e-5);
  });
}

t.test('no two cases of one project expect the same, so each option is seen to act', async (t) => {
  const results = golden.cases.map(({ source, loss, gradient }) => JSON.stringify([source, loss, gradient]));
  t.equal(new Set(results).size, results.length);
});
