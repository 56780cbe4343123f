// Runs on real workers and a real server, against the same run on one machine.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { filesUnder } from '#core/base/disk.js';
import { packageRoot } from '#core/base/paths.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { startRecipe } from '../support/killed-run.js';
import { freePort } from '../support/local-server.js';
import { needsRedis, PHONE, sameRun, startRedis, startWorker } from '../support/queue.js';

if (needsRedis) t.plan(0, needsRedis);
else {
  const [root, port] = [t.testdir(), await freePort()];
  const start = join(packageRoot, 'models/pocket-base/model.safetensors');
  const options = { cwd: root, env: { ...process.env, RECIPE_CACHE: join(root, 'cache') } };
  const url = `redis://:s3cr%40t@127.0.0.1:${port}`;
  const train = (name, ...more) => startRecipe(['run', ...PHONE, `run.dir=${name}`, ...more], options);
  const queued = (name, ...more) => train(name, 'executor=bullmq', `executor.url='${url}'`, ...more);
  const serve = () => startRedis(port, ['--requirepass', 's3cr@t']);
  const hire = (...args) => startWorker(url, ['--timeout', '10', ...args], options);
  const jobsOf = ({ output }, kind) => output.stderr.match(new RegExp(`^${kind} .*done`, 'gm'))?.length ?? 0;
  const nextJob = (worker, kind) =>
    new Promise((resolve) =>
      worker.child.stderr.on('data', (text) => text.includes(`${kind} for`) && text.includes('started') && resolve(worker)),
    );

  let server = await serve();
  let workers = await Promise.all([hire(), hire(), hire()]);
  t.teardown(() => Promise.all(workers.map(({ stop }) => stop())).then(() => server.stop()));
  await train('local').ended;

  async function matchesLocal(t, name, { ended }) {
    const { code, stderr } = await ended;
    t.equal(code, 0, 'it completes', { stderr });
    sameRun(t, join(root, name), join(root, 'local'), start);
    return stderr;
  }

  await t.test("three workers give the local run's episodes and weights", async (t) => {
    const stderr = await matchesLocal(t, 'three', queued('three'));
    t.ok(
      workers.every((worker) => jobsOf(worker, 'rollouts') > 0 && jobsOf(worker, 'gradients') > 0),
      'each has had jobs of both kinds',
    );
    t.match(stderr, /step 2\/2 {2}\[3 workers; jobs: \d+ running, \d+ waiting\]/);
    const texts = [
      stderr,
      workers[0].output.stderr,
      ...filesUnder(join(root, 'three')).map((name) => readFileSync(join(root, 'three', name), 'latin1')),
    ];
    t.notMatch(texts.join(), /s3cr(@|%40)t/, 'the password is nowhere');
    t.notOk(existsSync(join(root, 'three/.queue-store')));
  });

  await t.test('so does a run whose workers are killed during a job, and that another joins', async (t) => {
    const run = queued('killed');
    for (const kind of ['rollouts', 'gradients']) {
      const victim = await Promise.race(workers.map((worker) => nextJob(worker, kind)));
      victim.child.kill('SIGKILL');
      t.match((await victim.ended).stderr, /started\n$/, `killed during ${kind}`);
      workers = workers.filter((worker) => worker !== victim);
    }
    workers.push(await hire());
    await matchesLocal(t, 'killed', run);
    t.ok(jobsOf(workers.at(-1), 'rollouts') > 0);
  });

  await t.test('and one whose server restarts and has lost its jobs', async (t) => {
    const run = queued('restarted');
    await Promise.race(workers.map((worker) => nextJob(worker, 'gradients')));
    await server.stop();
    await run.prints(/server at .* does not answer; waiting up to/);
    server = await serve();
    t.match(await matchesLocal(t, 'restarted', run), /does not answer[^]*the queue is working again/);
  });

  await t.test('the points of a sweep are trained by workers, and their folders come back', async (t) => {
    const { code, stderr } = await queued('sweep', '--multirun', 'seed=42,43').ended;
    const { points } = readJson(root, 'sweep/sweep.json');
    t.same(
      [code, points.map(({ status }) => status), workers.reduce((sum, worker) => sum + jobsOf(worker, 'points'), 0)],
      [0, ['completed', 'completed'], 2],
      stderr,
    );
    sameRun(t, join(root, 'sweep', points[0].dir), join(root, 'local'), start);
    t.same(readdirSync(join(root, 'sweep')), [...points.map(({ dir }) => dir), 'sweep.json']);
    t.notMatch(readFileSync(join(root, 'sweep/sweep.json'), 'utf8'), /s3cr/);
  });

  await t.test('asynchronous rollouts keep their weights in the store while newer ones are sent', async (t) => {
    const small = ['grpo.max_num_steps=3', 'grpo.num_prompts_per_step=2', 'grpo.val_at_start=false', 'grpo.val_at_end=false'];
    for (const [name, ...jobs] of [['ahead'], ['ahead-own', 'executor.jobs=[rollouts]']]) {
      const { code, stderr } = await queued(name, 'grpo.async_grpo.enabled=true', ...small, ...jobs).ended;
      t.equal(code, 0, name, { stderr });
      t.match(readJsonLines(root, name, 'metrics.jsonl').map((line) => Object.keys(line.episode_ages).join()), ['0', '1', /^[01]$/]);
    }
  });

  await t.test("workers get each turn's advantage and the teacher's log-probabilities", async (t) => {
    const small = ['grpo.num_prompts_per_step=2', 'grpo.val_at_start=false'];
    const taught = ['advantage=gigpo', 'objective={plugin:distill,teacher:bundled:pocket-base,reward_coef:1}', ...small];
    const ended = await Promise.all([train('taught-here', ...taught).ended, queued('taught', ...taught).ended]);
    t.same(ended.map(({ code }) => code), [0, 0], 'both complete', { ended });
    sameRun(t, join(root, 'taught'), join(root, 'taught-here'), start);
  });

  await t.test("workers that have only the env sample from the run's own model", async (t) => {
    await Promise.all(workers.map(({ stop }) => stop()));
    workers = [await hire('--take', 'rollouts')];
    await matchesLocal(t, 'own', queued('own', 'executor.jobs=[rollouts]'));
  });
}
