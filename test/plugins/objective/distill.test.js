// The distillation gradient against PyTorch's, from `learn` with a second model as the teacher. See test/oracle/distill.py.
import t from 'tap';
import { learn } from '#core/train/learn.js';
import gspo from '#plugins/clipping/gspo.js';
import symmetric from '#plugins/clipping/symmetric.js';
import noKl from '#plugins/kl/none.js';
import distill from '#plugins/objective/distill.js';
import { agree, agreeByName } from '../../support/agree.js';
import { configOf } from '../../support/fake-trainer.js';
import { goldenPath, openPolicy, readJson, readTensors, takeGradient, withAdapter } from '../../support/golden.js';
import { optionsOf } from '../../support/plugin-options.js';

const golden = readJson(goldenPath('distill', 'cases.json'));
const expected = (name) => readTensors(goldenPath('distill', 'gradients.safetensors'), `${name}/`);
const frozen = await openPolicy(goldenPath(golden.teacher), { use: 'sampling' });
const teacher = { logprobs: (sequences, settings) => frozen.logprobs(sequences, 'current', settings) };

async function open(options, clipping = symmetric) {
  const slots = { clipping: clipping.create(optionsOf(clipping)), kl: noKl.create(), sampler: {}, config: configOf() };
  const objective = distill.create(optionsOf(distill, { teacher: 'given', ...options }), slots);
  const adapter = withAdapter(goldenPath(golden.student, 'adapter'));
  return { objective, policy: await openPolicy(goldenPath(golden.student), { ...adapter, objective }) };
}

const turnOf = ({ prompt, reply }) => ({ prompt: { tokens: prompt, images: [] }, reply: { tokens: reply, logprobs: [] } });
const turns = golden.episodes.map(turnOf);
const advantages = golden.episodes.map(({ advantage }) => advantage);

// GSPO's ratio is 1 as well, so it must leave each token its own advantage.
for (const [name, clipping] of [['alone', symmetric], ['beside-a-reward', symmetric], ['beside-a-reward', gspo]]) {
  t.test(`${name}, with clipping ${clipping.name}: any split gives PyTorch's gradient`, async (t) => {
    const { options, loss, teacherKl } = golden.variants[name];
    const { objective, policy } = await open(options, clipping);
    const asEpisodes = [turns.map((turn) => ({ turns: [turn] })), advantages.map((each) => (Array.isArray(each) ? [each] : each))];
    const asTurns = [[{ turns: turns.slice(0, 2) }, { turns: turns.slice(2) }], [advantages.slice(0, 2), advantages.slice(2)]];
    for (const [size, batch] of [[1, asEpisodes], [2, asTurns], [64, asEpisodes]]) {
      const keys = { train_micro_batch_size: size, generation: { temperature: golden.temperature } };
      const config = configOf({ policy: keys, loss: { aggregation: 'token-mean' } });
      let gradient;
      const update = async () => ({ gradient } = await takeGradient(t, policy));
      const learned = await learn({ config, policy: { ...policy, update }, teacher, objective }, ...batch, 1);
      agreeByName(t, gradient, expected(name), `micro-batches of ${size}`);
      agree(t, [learned.updates[0].loss, learned.metrics.teacher_kl], [loss, teacherKl], 'the loss and the logged KL');
    }
  });
}

t.test("over all tokens that could be drawn, each by its probability, it is the KL's own gradient", async (t) => {
  const { policy } = await open({});
  const { prompt, probabilities, kl } = golden.exact;
  const pass = { temperature: golden.temperature, microBatchSize: 16 };
  const draws = probabilities.map((weight, token) => ({ prompt: { tokens: prompt, images: [] }, reply: [token], weight, advantage: 1 }));
  const scores = await teacher.logprobs(draws, pass);
  const { loss } = await policy.accumulate(draws.map((draw, index) => ({ ...draw, teacherLogprobs: scores[index] })), pass);
  agree(t, [loss], [kl], 'the KL');
  agreeByName(t, (await takeGradient(t, policy)).gradient, expected('exact'), 'its gradient');
});
