// `env=web` beyond one page: windows, marks, bad rows, a module of hooks, and a server of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'recipe-rl';
import { decoded } from 'recipe-rl/env';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import touch from '#plugins/corruption/accidental_touch.js';
import resolution from '#plugins/corruption/resolution.js';
import { writeFolder } from '../support/config-files.js';
import { needsPs, processesInGroup, survivorsInGroup } from '../support/processes.js';
import { browse, site, startWeb } from '../support/web.js';

t.setTimeout(600_000);
const test = (name, body, skip) => t.test(name, { timeout: 300_000, skip }, body);

await test('pages, windows and downloads', async (t) => {
  const file = (_, response) => response.writeHead(200, { 'content-disposition': 'attachment; filename=bill.csv' }).end('1,2');
  const HELP = '<!doctype html><script>alert("Welcome")</script><button onclick="window.close()">Close</button>';
  const widget = await site(t, { '/': '<button onclick="this.textContent = `Paid`">Pay</button>' });
  const elsewhere = widget.url.replace('127.0.0.1', 'localhost');
  const app = await site(t, {
    '/': `<a href="/old">Old</a> <a href="/help" target="_blank">Help</a>
      <button onclick="window.open('/help', '', 'width=200')">Pop</button>
      <a href="/bill">Bill</a> <a href="/bill" target="_blank">Copy</a> <button onclick="history.pushState(0, '', '/route')">Route</button>
      <button onclick="box.showModal()">Ask</button> <button onclick="this.textContent = confirm('Sure?')">Drop</button>
      <iframe src="${elsewhere}"></iframe> <iframe loading="lazy" src="/help" style="display: none"></iframe>
      <dialog id="box"><div style="height: 40px; overflow: auto"><p style="height: 40px; margin: 0">Top</p><p>Bottom</p></div></dialog>
      <script>new EventSource('/events')</script>`,
    '/old': (_, response) => response.writeHead(302, { location: '/help' }).end(),
    '/help': (_, response) => setTimeout(() => response.end(HELP), 200),
    '/bill': file,
    '/events': (_, response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write(': open\n\n'),
  });
  const env = await startWeb(t, { url: app.url, origins: [elsewhere], dialogs: 'dismiss', stop_on_success: false, settle_timeout: 600 });
  const page = await browse(t, env, { checks: ["downloads[0] === 'bill.csv'", "answer === '3'"] });
  const [home, help] = [page.lines, ['button "Close"']];
  const pathOf = async () => (await page.session.verdict({})).facts.path;

  t.strictSame([(await page.act('click', 'Old')).lines, await pathOf()], [help, '/help'], 'a redirect');
  t.strictSame((await page.step({ type: 'back' })).lines, home);
  t.strictSame((await page.act('click', 'Help')).lines, help, 'a new tab comes to the front');
  t.strictSame((await page.step({ type: 'back' })).lines, home, 'and going back closes it');
  t.strictSame((await page.act('click', 'Pop')).lines, help);
  t.strictSame((await page.act('click', 'Close')).lines, home, 'a window that closes itself');
  for (const link of ['Bill', 'Copy']) t.strictSame((await page.act('click', link)).lines, home);
  const verdict = await page.session.verdict({ last: { type: 'done', text: '3' } });
  t.has(verdict, { goal: true, answer: '3', facts: { downloads: ['bill.csv', 'bill.csv'] } });
  await page.act('click', 'Route');
  t.equal(await pathOf(), '/route');
  await page.step({ type: 'back' });
  t.equal(await pathOf(), '/', 'going back in a single-page app');
  t.ok((await page.act('click', 'Pay')).lines.includes('button "Paid"'), 'a frame of another site');
  t.ok((await page.act('click', 'Drop')).lines.includes('button "false"'), 'a dialog is dismissed');
  t.strictSame((await page.act('click', 'Ask')).lines, ['text "Top"'], 'what a modal dialog covers is not listed');
  t.ok((await page.step({ type: 'scroll', direction: 'down' })).lines.includes('text "Bottom"'), 'its own list scrolls');
  await page.step({ type: 'hotkey', keys: ['escape'] });

  const throwing = await browse(t, env, { checks: ['box.open'] });
  await throwing.act('click', 'Old');
  await t.rejects(throwing.session.verdict({}), /here {2}the check failed with ReferenceError: box is not defined/, 'is no failure of 0');
  app.close();
  await t.rejects(page.act('click', 'Old'), /refused a connection/, 'nor is a server that is down');
});

await test('a folder, with marks and corruptions', async (t) => {
  const page = '<dialog id="box"><button onclick="this.textContent = `Hit`">Hit me</button></dialog><script>box.showModal()</script>';
  const root = writeFolder(t, { 'index.html': page, '.env': 'SECRET=1' });
  const env = await startWeb(t, { root, marks: true, viewport: { width: 300, height: 200 } });
  const checks = ['/.env', '/api'].map((path) => `(await fetch('${path}')).status === 404`);
  const { session, lines, observation } = await browse(t, env, { path: '/a/route', checks });
  t.strictSame(lines, ['button "Hit me"'], 'an unknown route gets index.html');
  t.has(await session.verdict({}), { goal: true }, 'a request for data does not, and a hidden file is not served');
  const { rgb } = await decoded(observation.screenshot);
  t.ok(rgb.some((red, at) => at % 3 === 0 && red === 0xdd && rgb[at + 1] === 0), 'the mark is drawn over the dialog and its backdrop');
  t.equal((await browse(t, env)).observation.screenshot.hash, observation.screenshot.hash, 'equal states give equal pixels');

  const touched = await touch.create({ probability: 1, turns: [1] }).wrap(session, new Random('touch'));
  t.equal(touched.first.elements[0].text, 'Hit');
  t.has((await resolution.create({ scale: 2 }).wrap(touched, new Random('shrink'))).first.screenshot, { width: 150, height: 100 });
});

await test('every bad row is named before the first step', async (t) => {
  const app = await site(t, { '/': '<title>Home</title><p>Hello', '/empty': '<script src="http://127.0.0.1:1/app.js"></script>' });
  const rows = [
    [{ check: "document.title === 'Done';" }],
    [{ check: "document.title === 'Home'" }, 'the check is true before any action'],
    [{ check: "document.querySelector('#sum').value === '3'" }, 'the check failed with TypeError: Cannot read properties of null'],
    [{ check: '() => false' }, 'the check failed with a function that is never called'],
    [{ check: 'return 1' }, 'has a check that is no JavaScript expression'],
    [{}, 'has no check'],
    [{ check: 'false', path: '/gone' }, 'the app answers /gone with status 404'],
    [{ check: 'false', path: '/empty' }, 'its page shows nothing'],
    [{ check: 'false', path: '//127.0.0.1:1/' }, 'has a path that is not within the app'],
    [{ check: 'false', max_steps: 0 }, 'has 0 in max_steps'],
    [{ check: 'false', storage: 'dark' }, 'has a storage that is no JSON object'],
  ];
  const warnings = t.capture(process.stderr, 'write', () => true);
  const env = await startWeb(t, { url: app.url }, rows.map(([row], index) => ({ instruction: `Task ${index}`, ...row })));
  const { message, splits } = await env.tasks().catch((error) => error);
  for (const [index, [, finding]] of rows.entries()) if (finding) t.match(message, `tasks.jsonl:${index + 1}  ${finding}`);
  t.strictSame(splits.train.map(({ place }) => place), ['tasks.jsonl:1']);
  t.equal(app.asked.filter((path) => path === '/').length, 1, 'rows with one start share a visit');
  t.match(warnings()[0].args[0], "the app's requests to http://127.0.0.1:1 are refused");
  t.strictSame(env.firstObservation(splits.train[0]).elements, [{ id: 1, kind: 'text', text: 'Hello' }]);
  await t.rejects(startWeb(t, { url: app.url, ignore: 'footer >' }), { exitCode: 2, message: /env.ignore is no CSS selector/ });
});

await test('a module sets up and judges', async (t) => {
  const app = await site(t, { '/': '<button onclick="fetch(`/buy?${document.cookie}`)">Buy</button>' });
  const dir = writeFolder(t, {
    'hooks.mjs': `let count = 0;
      export async function setup({ page, row, url }) {
        const name = row.user + ++count;
        await page.browserContext().setCookie({ name: 'user', value: name, domain: new URL(url).hostname });
        return name;
      }
      export const check = ({ state }) => globalThis.asked.includes('/buy?user=' + state);
      export const teardown = ({ state }) => globalThis.asked.push('bye ' + state);`,
    'empty.mjs': 'export default {}',
  });
  globalThis.asked = app.asked;
  const env = await startWeb(t, { url: app.url, module: join(dir, 'hooks.mjs') }, [{ instruction: 'Buy.', user: 'ada' }]);
  const page = await browse(t, env, (await env.tasks()).train[0]);
  t.equal((await page.act('click', 'Buy')).over, true);
  await page.session.close();
  t.strictSame(app.asked.filter((line) => line.includes('ada')), ['bye ada1', '/buy?user=ada2', 'bye ada2']);
  await t.rejects(startWeb(t, { url: app.url, module: join(dir, 'empty.mjs') }), { exitCode: 2, message: /must export setup, check/ });
});

await test('a server that a command starts', async (t) => {
  const dir = writeFolder(t, {
    'server.cjs': `require('child_process').spawn('sleep', ['600'], { stdio: 'ignore' });
      process.on('SIGTERM', () => {});
      require('fs').writeFileSync(__dirname + '/pid', String(process.pid));
      require('http').createServer((request, response) => {
        if (request.url === '/crash') throw new Error('out of ink');
        response.end('<!doctype html><a href="/crash">Crash</a>');
      }).listen(process.argv[2], process.env.HOST);`,
  });
  const command = [process.execPath, join(dir, 'server.cjs'), '{port}'];
  const group = () => Number(readFileSync(join(dir, 'pid'), 'utf8'));
  const env = await startWeb(t, { command });
  const first = group();
  await t.rejects((await browse(t, env)).act('click', 'Crash'), /server of env.command ended with exit code 1.*out of ink/s);
  t.strictSame(await survivorsInGroup(first), [], 'its children end with it');
  t.strictSame((await browse(t, env)).lines, ['link "Crash"'], 'the next episode starts it again');
  t.equal(processesInGroup(group()).length, 2);
  await env.dispose();
  t.strictSame(await survivorsInGroup(group()), [], 'one that ignores SIGTERM is killed');

  const script = `import { AppServer } from '#plugins/env/web/server.js';
    console.log(await new AppServer(${JSON.stringify(command)}, null, 60).address())`;
  const run = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: packageRoot });
  await once(run.stdout, 'data');
  t.equal(processesInGroup(group()).length, 2);
  run.kill('SIGKILL');
  t.strictSame(await survivorsInGroup(group()), [], 'and it does not outlive a run that is killed');

  const taken = await site(t, {});
  for (const [options, message] of [
    [{ command: ['no-such-program'] }, /could not be started .*ENOENT/],
    [{ command: ['sleep', '600'], start_timeout: 0.2 }, /did not listen at 127.0.0.1:\d+ within 0.2 s/],
    [{ command, url: taken.url }, /another program already listens/],
  ]) {
    await t.rejects(startWeb(t, options), { exitCode: 2, message });
  }
}, needsPs);
