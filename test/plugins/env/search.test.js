import { join } from 'node:path';
import t from 'tap';
import { Random } from '#core/base/random.js';
import hrpo from '#plugins/advantage/hrpo.js';
import almanac from '#plugins/env/almanac/index.js';
import search from '#plugins/env/search/index.js';
import { embeddedIndex } from '#plugins/env/shared/search/bm25.js';
import { judgeProposal } from '#plugins/env/shared/search/session.js';
import { drawHops } from '#plugins/env/shared/search/tasks.js';
import difficulty from '#plugins/reward/difficulty.js';
import { normalizeAnswer } from '#plugins/shared/data/answers.js';
import stageTasks from '#plugins/tasks/stage.js';
import { configOf } from '../../support/fake-trainer.js';
import { call, playScripts } from '../../support/gym.js';
import { jsonServer } from '../../support/json-server.js';
import { optionsOf } from '../../support/plugin-options.js';

const FILES = {
  corpus: { 'Ural.md': 'The Ural range ends at the Kara Sea.', 'Nile.txt': 'The Nile flows north.' },
  nq: { 'test.jsonl': '{"question": "Where does the Ural range end?", "golden_answers": ["Kara Sea", "Arctic"]}\n' },
  'mixed.csv': 'question,answer,data_source\nWhich way?,north,popqa\n',
};
const looking = (...query_list) => call('search', { query_list });

async function started(t, given) {
  const dir = t.testdir(FILES);
  const files = { corpus: join(dir, 'corpus'), questions: [join(dir, 'nq/test.jsonl'), join(dir, 'mixed.csv')] };
  const env = search.create(optionsOf(search, { ...files, ...given }), { config: configOf() });
  t.teardown(() => env.dispose());
  await env.start();
  return { env, ...(await env.tasks()) };
}

/** The reward of a proposal that the solver gets right `solved` times in 5. */
async function rewardOf(verdict, solved) {
  const attempts = Array.from({ length: 5 }, (_, index) => (solved >= 0 ? { score: { success: index < solved } } : { error: 'down' }));
  const solver = { play: async () => [attempts], score: async (episodes) => episodes };
  const reward = difficulty.create(optionsOf(difficulty, { solver: 'base' }), { run: { frozen: () => solver } });
  await reward.prepare([{ verdict }]);
  return reward.score({}, verdict).value;
}

t.test("Dr. Zero's worked examples", async (t) => {
  t.same(['The  U.S.-led Pact!', 'A-ha', 'An Café', 'aérea'].map(normalizeAnswer), ['usled pact', 'aha', 'café', 'aérea']);
  const proposed = (score, goal = true) => ({ goal, score, facts: { task: {} } });
  t.same(await Promise.all([0, 1, 2, 3, 4, 5].map((solved) => rewardOf(proposed(0), solved))), [0, 1, 0.75, 0.5, 0.25, 0]);

  const judge = (question, answer) => {
    const replies = ['<think>look</think>', `<question>${question}</question><answer>${answer}</answer>`];
    const found = [{ title: 'Ural', text: 'It ends at the Kara Sea.' }];
    return judgeProposal({ replies, searches: 1, faultyCalls: 0, found }, { title: 'Perm', text: 'A city.', hops: 3 });
  };
  const { format } = judge('Where does it end?', 'Kara Sea');
  t.same([format.toFixed(6), (await rewardOf(proposed(format), 2)).toFixed(6)], ['0.791667', '1.145833']);
  t.equal(judge('Which rural range is it?', 'Ural'), undefined);
  t.match(judge('Where does it end?', 'Red Sea'), { grounded: false, terms: { answer: 0 } });
  t.equal(await rewardOf(proposed(0.5, false), 1), 0.25, 'an answer that is not grounded earns no difficulty');
  await t.rejects(rewardOf(proposed(1), -1), /could not attempt the task: down/);

  const episodes = [1.5, 0.5, 1, 0.5, 0, 1.25].map((value, index) => ({ task: { tags: { hops: '111224'[index] } }, score: { value } }));
  const advantages = hrpo.create(optionsOf(hrpo, { group_of_one: 'reward' })).estimate(episodes);
  t.same(
    advantages.map((value) => Number(value.toFixed(6))),
    [0.999998, -0.999998, 0, 0.707105, -0.707105, 1.249999],
  );
});

t.test('hop counts follow their ratio', async (t) => {
  const random = new Random('hops');
  const draws = Array.from({ length: 10_000 }, () => drawHops([4, 3, 0, 1], random));
  t.same(
    [1, 2, 3, 4].map((hops) => Math.round(draws.filter((each) => each === hops).length / 1250)),
    [4, 3, 0, 1],
  );
});

t.test('a solver searches a folder of documents, and is judged by its last answer', async (t) => {
  const { env, test } = await started(t, { top_k: 1 });
  t.same(
    test.map(({ template }) => template),
    ['nq', 'popqa'],
  );
  const episodes = await playScripts(env, test[0], [
    [looking('Ural range'), '<answer>Nile</answer> no: <answer> the kara sea. </answer>'],
    [call('search', { query: 'Ural' }), 'Kara Sea'],
    Array(5).fill(looking('zebra')),
  ]);
  t.same(
    episodes.map(({ verdict, ending }) => [verdict.goal, ending]),
    [
      [true, 'done'],
      [false, 'done'],
      [false, 'step_limit'],
    ],
  );
  t.match(
    episodes.map(({ turns }) => turns[1].observation.results[0]),
    ['{"result": "Doc 1 (Title: Ural)\\nThe Ural range ends at the Kara Sea."}', /query_list must hold/, /No passage matches/],
  );
  const { prompt, reply } = episodes[0].turns[0];
  const sampled = [...prompt.tokens, ...reply.tokens];
  t.same(episodes[0].turns[1].prompt.tokens.slice(0, sampled.length), sampled, 'results extend the prompt, and are in no reply');
});

t.test('a word is found within text that has no spaces', async (t) => {
  const texts = ['乌拉尔山脉的北端是喀拉海。', '尼罗河向北流入地中海，全长6650公里。', '富士山は日本で一番高い山です。'];
  const index = await embeddedIndex(texts.map((text) => ({ title: '', text })), 1);
  const found = await index.search(['乌拉尔山脉在哪里', '6650', '河', '高い山', '斑马']);
  t.same(found.map(([passage]) => texts.indexOf(passage?.text)), [0, 1, 1, 2, -1]);
});

t.test('a proposer that writes no task is given up on long before its passages run out', async (t) => {
  let played = 0;
  const proposer = {
    splits: async () => ({ train: Array(30_000).fill({}) }),
    play: async ({ tasks, rollouts }) => tasks.map(() => Array.from({ length: rollouts }, () => ++played && { verdict: {} })),
  };
  const run = { frozen: () => proposer, generatedTasks: (generate) => generate(() => {}) };
  const config = configOf({ grpo: { max_num_steps: 50, num_prompts_per_step: 256 } });
  const tasks = stageTasks.create(optionsOf(stageTasks, { stage: 'proposer' }), { config, run });
  await t.rejects(tasks.splits(), { exitCode: 3, message: /proposer proposed no task in 1280 episodes/ });
  t.equal(played, 1280);
});

t.test("a proposer's question becomes a solver's task", async (t) => {
  const { env, train } = await started(t, { role: 'proposer', train_size: 2, hop_ratio: [0, 1] });
  const task = train.find(({ data }) => data.title === 'Ural');
  const script = [`<think>a</think>${looking('Nile')}`, '<think>b</think><question>Which way?</question><answer>north</answer>'];
  const [{ verdict }] = await playScripts(env, task, [script]);
  t.hasStrict(verdict, {
    goal: true,
    score: 1,
    facts: { task: { tags: { hops: '2' }, data: { question: 'Which way?', answers: ['north'] } } },
  });
});

t.test('a retrieval server', async (t) => {
  const hit = { document: { id: '7', contents: '"Café"\nOne.\nTwo.' }, score: 0.9 };
  const against = async (t, answer) => {
    const server = await jsonServer(t, ({ body }, response) => (body.queries[0] === 'q' ? answer(response) : { result: [[]] }));
    const { env, test } = await started(t, { url: `${server.url}/retrieve`, timeout: 0.5 });
    const [episode] = await playScripts(env, test[0], [[looking('q'), 'no']], { grpo: { env_attempts: 1 } });
    return { ...episode, requests: server.requests.slice(1) };
  };
  await t.test("is asked as Search-R1's expects, and its passages are shown as verl shows them", async (t) => {
    const { requests, turns } = await against(t, () => ({ result: [[hit]] }));
    t.hasStrict(requests, [{ method: 'POST', path: '/retrieve', body: { queries: ['q'], topk: 3, return_scores: true } }]);
    t.same(turns[1].observation.results, [String.raw`{"result": "Doc 1 (Title: \"Caf\u00e9\")\nOne.\nTwo."}`]);
  });
  await t.test('that is another kind of server is bad input', async (t) => {
    const { url } = await jsonServer(t, () => ({}));
    await t.rejects(started(t, { url }), { exitCode: 2, message: /did not answer as a retrieval server/ });
  });
  for (const [name, answer, error, attempts] of [
    ['an error', (response) => void response.writeHead(500).end('CUDA out of memory'), /status 500.*CUDA/s, 3],
    ['no answer', () => undefined, /no answer in 0.5 s/, 3],
    ['an empty reply', (response) => void response.end(), /empty body/, 1],
    ['a list too few', () => ({ result: [] }), /did not answer as a retrieval server/, 1],
    ['passages without scores', () => ({ result: [[hit.document]] }), /did not answer as a retrieval server/, 1],
  ]) {
    await t.test(`that gives ${name} masks the episode`, async (t) => {
      t.match(await against(t, answer), { ending: 'env_error', error, requests: { length: attempts } });
    });
  }
});

t.test("the almanac's demonstrations are right, and its test worlds are no training worlds", async (t) => {
  const even = [1, 1, 1, 1];
  const options = optionsOf(almanac, { role: 'both', train_size: 24, test_size: 8, hop_ratio: even, solver_hop_ratio: even });
  const env = almanac.create(options, { config: { seed: 0 } });
  const { train, test } = await env.tasks();
  for (const task of train) {
    const session = await env.reset(task);
    let last;
    while ((last = await session.expert()).type === 'tools') await session.step(last);
    t.has(await session.verdict({ ending: 'done', last }), { goal: true, progress: 1 }, task.id);
  }
  t.notOk(test.some(({ data }) => train.some((task) => task.data.world === data.world)));
});

t.test("with demonstrated_hop_ratio, a proposer's demonstration ignores the hops that were asked for", async (t) => {
  const options = optionsOf(almanac, { role: 'proposer', train_size: 12, hop_ratio: [0, 0, 1, 0], demonstrated_hop_ratio: [1, 0, 0, 0] });
  const { train } = await almanac.create(options, { config: { seed: 0 } }).tasks();
  t.same([...new Set(train.map(({ tags, data }) => `${tags.hops} asked, ${data.chain.relations.length} shown`))], ['3 asked, 1 shown']);
});
