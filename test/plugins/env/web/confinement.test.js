// An episode reaches only the app's origins, and keeps nothing from another.
import t from 'tap';
import { browse, site, startWeb } from '../../../support/web.js';

const cors = (_, response) => response.writeHead(200, { 'access-control-allow-origin': '*' }).end();

/** Every way to ask `url` for something, each of which ends whether it is answered or not. */
const asking = (url) => `Promise.allSettled([
  fetch('${url}/fetch'),
  fetch('/redirect?${url}/redirected'),
  new Promise((end) => (new WebSocket('${url.replace('http', 'ws')}/socket').onclose = end)),
  new Promise((end) => Object.assign(new Image(), { onerror: end, src: '${url}/image' })),
  new Promise((end) => Object.assign(new Worker('/worker.js'), { onmessage: end }).postMessage('${url}/worker')),
  navigator.serviceWorker.register('/service.js').then(() => navigator.serviceWorker.ready).then(({ active }) =>
    new Promise((end) => ((navigator.serviceWorker.onmessage = end), active.postMessage('${url}/service')))),
])`;

t.test('two other servers, of which one is allowed', async (t) => {
  const [other, friend] = [await site(t, {}), await site(t, { '/fetch': cors })];
  const app = await site(t, {
    '/': `<a href="${other.url}/link">Away</a> <a href="/redirect?${other.url}/moved">Moved</a>
      <button onclick="location.href = '${other.url}/script'">Script</button>
    <button onclick="window.open('${other.url}/window')">Window</button>
      <form action="${other.url}/form" method="post"><button>Post</button></form> <iframe src="${other.url}/frame"></iframe>
      <button onclick="localStorage.note = 'mine'; document.cookie = 'a=1'; location.reload()">Keep</button>
      <p><script>document.write('stored ' + localStorage.note + ' ' + document.cookie)</script>`,
    '/redirect': (request, response) => response.writeHead(302, { location: request.url.split('?')[1] }).end(),
    '/worker.js': 'onmessage = ({ data }) => fetch(data).catch(() => {}).then(() => postMessage(0))',
    '/service.js': 'onmessage = ({ data, source }) => fetch(data).catch(() => {}).then(() => source.postMessage(0))',
  });
  const env = await startWeb(t, { url: app.url, origins: [friend.url], stop_on_success: false, settle_timeout: 600 });
  const page = await browse(t, env, { checks: [asking(other.url), asking(friend.url)], storage: { note: 'given' } });
  const first = page.lines;
  t.strictSame([first[0], first.at(-1)], ['text "Away"', 'text "stored given"'], 'a link out of the app is only text');

  for (const label of ['Away', 'Moved', 'Script', 'Post', 'Window']) {
    t.strictSame((await page.act('click', label)).lines, first, `${label} leaves the page as it was`);
  }
  t.has(await page.session.verdict({}), { goal: true, facts: { path: '/', refused: [other.url] } });
  t.equal(other.connections(), 0, 'no connection reached the other server');
  t.strictSame(friend.asked.sort(), ['/fetch', '/image', '/redirected', '/service', '/socket', '/worker'], 'each reaches the allowed');

  t.equal((await page.act('click', 'Keep')).lines.at(-1), 'text "stored mine a=1"', "a row's storage is set only once");
  t.equal((await browse(t, env)).lines.at(-1), 'text "stored undefined"', 'another episode has its own storage and cookies');
});
