// What needs no simulator. The rest is in test/long/mobilegym-simulator.test.js.
import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { missingData, requireCheckout } from '#plugins/env/mobilegym/checkout.js';
import plugin from '#plugins/env/mobilegym/index.js';
import { serveSite } from '#plugins/env/mobilegym/site.js';
import { chooseTasks } from '#plugins/env/mobilegym/tasks.js';
import { jsonServer } from '../../../support/json-server.js';

const task = (name, apps, rest) => ({ name, seed: 1, apps, level: 'L1', own_steps: null, answer_sheet: false, ...rest });
const question = task('notes.Count', ['notes'], { level: 'L2', own_steps: 45, answer_sheet: true });
const LISTED = { train: [task('clock.Alarm', ['clock']), question], test: [question, task('map.Route', ['map']), task('os.Any', [])] };
const choose = (options, missing = []) =>
  chooseTasks(LISTED, { L1: 15, L2: 30 }, new Map(missing), { tasks: null, without_apps: [], test_step_limits: 'benchmark', ...options });
const column = (splits, key) => Object.values(splits).map((tasks) => tasks.map((entry) => entry[key]));

t.test("step limits are those of MobileGym's training, and of its benchmark", async (t) => {
  t.strictSame(column(choose(), 'maxSteps'), [[15, 40], [60, 15, 15]]);
  t.strictSame(column(choose({ test_step_limits: 'training' }), 'maxSteps'), [[15, 40], [40, 15, 15]]);
});

t.test('choosing tasks', async (t) => {
  t.strictSame(column(choose({ tasks: ['clock', 'map.Route'] }), 'template'), [['clock.Alarm'], ['map.Route']]);
  t.throws(() => choose({ tasks: ['clok'] }), /neither split has a task or suite clok/);
  t.throws(() => choose({ without_apps: ['maps'] }), /the apps are clock, map, notes/);
  const missing = [['map', ['routes.json']]];
  t.throws(() => choose({}, missing), /2 of 5 tasks.*map lacks routes.json, for map.Route, os.Any.*env.without_apps=\[map\]/s);
  t.strictSame(column(choose({ without_apps: ['map'] }, missing), 'template')[1], ['notes.Count']);
});

t.test('what a checkout lacks', async (t) => {
  const loader = "new URL('./absent.json', import.meta.url); import('./empty.json'); import('./full.json')";
  const data = { 'loader.ts': loader, 'empty.json': '[]\n', 'full.json': '[1, 2]' };
  const root = t.testdir({ bench_env: { task: {} }, apps: { 'Map': { 'manifest.ts': "  id: 'map',", data }, 'README.md': '' } });
  t.strictSame([...missingData(root)], [['map', ['absent.json', 'empty.json'].map((name) => join('apps/Map/data', name))]]);
  const python = join(root, 'python');
  t.throws(() => requireCheckout({ root, url: null, python }), /has no dist\/index.html.*\n.*does not run/);
  t.throws(() => requireCheckout({ root: join(root, 'apps'), url: null, python }), /has no bench_env\/task/);
});

t.test('a checkout without its media gets a warning', async (t) => {
  const dir = t.testdir({ bare: { bench_env: {} }, whole: { 'bench_env': {}, 'mobilegym-data': {} } });
  const warnings = (name, url = null) => {
    const found = [];
    const config = { objective: { plugin: 'grpo' } };
    plugin.check({ root: join(dir, name), url }, { key: 'env', config, warn: (keys) => found.push(...keys), noEffect() {} });
    return found;
  };
  t.strictSame([warnings('bare'), warnings('whole'), warnings('bare', 'http://localhost')], [['env.root'], [], []]);
});

t.test('the page is served from its folders or from an instance, and the gateway to other hosts from neither', async (t) => {
  const root = t.testdir({ 'dist': { 'index.html': 'page', '书.js': 'book' }, 'mobilegym-data': { 'a.jpg': 'media' }, '.env': 'private' });
  const instance = await jsonServer(t, ({ path }) => path);
  const [own, relayed] = [await serveSite(root, null), await serveSite(root, `${instance.url}/sim/`)];
  t.teardown(() => Promise.all([own.close(), relayed.close()]));
  const answer = async ({ port }, path) => {
    const [response] = await once(get({ host: '127.0.0.1', port, path }), 'response');
    return (await text(response)) || response.statusCode;
  };
  const paths = ['/?a=1', encodeURI('/书.js'), '/cdn/a.jpg', '/../.env', '/cdn/%2e%2e%5c.env', '/api/gw/fetch', '/%'];
  t.strictSame(await Promise.all(paths.map((path) => answer(own, path))), ['page', 'book', 'media', 404, 404, 403, 502]);
  t.strictSame([await answer(relayed, relayed.path), await answer(relayed, '/api/%67w/fetch')], ['"/sim/"', 403]);
  t.equal(instance.requests.length, 1);
  const { headers } = await fetch(`http://127.0.0.1:${own.port}/书.js`);
  t.strictSame([headers.get('content-type'), headers.get('cache-control')], ['text/javascript', 'max-age=31536000, immutable']);
});
