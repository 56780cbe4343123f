// The Gym and retrieval clients against those projects' own servers.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { retrievalServer } from '#plugins/env/search/retrieval-server.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { Service } from '#plugins/shared/service.js';
import { call, gymEnv, playScripts } from '../support/gym.js';
import { summaryOf } from '../support/pocket-runs.js';

const { NEMO_GYM_DIR: gym, NEMO_GYM_PYTHON: gymPython, SEARCH_R1_DIR: searchR1, RECIPE_PYTHON: python } = process.env;
const withGym = { skip: !(gym && gymPython) && 'set NEMO_GYM_DIR to a checkout of NeMo Gym, and NEMO_GYM_PYTHON to its Python' };
const withSearchR1 = { skip: !(searchR1 && python) && 'set SEARCH_R1_DIR to a checkout, and RECIPE_PYTHON to a Python with FastAPI' };

t.setTimeout(600_000);

async function serve(t, python, cwd, script, ...args) {
  const path = join(packageRoot, 'test/oracle', script);
  const child = spawn(interpreter(python), [path, ...args], { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
  t.teardown(() => child.kill());
  for await (const line of createInterface(child.stdout)) if (line.startsWith('http://')) return line;
  throw new Error(`${script} ended before it served`);
}

async function example(t, name) {
  t.setTimeout(300_000);
  const url = await serve(t, gymPython, gym, 'gym_server.py', name);
  const file = join(gym, 'resources_servers', name, 'data/example.jsonl');
  const env = await gymEnv(t, { url, train_file: file });
  const [task] = (await env.tasks()).train;
  return { url, file, task, play: (...scripts) => playScripts(env, task, scripts) };
}

const scores = (episodes) => episodes.map(({ verdict, error }) => verdict?.score ?? error);

t.test("Gym's example_session_state_mgmt", withGym, async (t) => {
  const { play, url, file } = await example(t, 'example_session_state_mgmt');
  const add = (count) => call('increment_counter', { count });
  const episodes = await play(
    [add(1), add(2), call('get_counter_value'), '6'],
    [add(1), 'four'],
    [`Both at once.\n${add(1)}\n${add(2)}`, '6'],
    [add('many'), add(3), '6'],
    ['<tool_call>{'],
    [add(3), 'x'.repeat(500)],
  );
  t.same(scores(episodes), [1, 0, 1, 1, 0, 1]);
  t.same(
    episodes.slice(4).map(({ ending }) => ending),
    ['unparseable', 'truncated'],
  );
  t.same(episodes[0].turns[3].observation.results, ['{"count":6}']);
  t.match(episodes[3].turns[1].observation.results[0], /int_parsing/);

  const dir = join(t.testdir(), 'run');
  const env = `env={plugin:nemo_gym,url:"${url}",train_file:${JSON.stringify(file)},test_file:${JSON.stringify(file)}}`;
  const summary = await summaryOf(dir, 'run', 'nemo-gridsim', 'scale=smoke', '~stages.warm_start', 'guard=[]', env);
  t.hasStrict(summary, { status: 'completed', steps: 2, eval: { after: { episodes: 5, masked: 0 } } }, 'nemo-gridsim runs on it');
});

t.test("Gym's example_multi_step, which grades the transcript", withGym, async (t) => {
  const { play, task } = await example(t, 'example_multi_step');
  const extract = (synonym_values) => [call('extract_synonym_values', { synonym_values }), 'done'];
  t.same(scores(await play(extract(task.data.expected_synonym_values), extract([1]))), [1, 0]);
});

t.test("Search-R1's retrieval server", withSearchR1, async (t) => {
  const url = `${await serve(t, python, searchR1, 'retrieval_server.py')}/retrieve`;
  const found = await retrievalServer(new Service({ key: 'env.url', url, timeout: 60 }), 1).search(['It', 'zebra', 'north']);
  t.strictSame(found, [[{ title: '"Ural"', text: 'It ends at the Kara Sea.' }], [], [{ title: '"Nile"', text: 'It flows north.' }]]);
});
