import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import plugin from '#plugins/env/web/index.js';
import { elementLine } from '#plugins/agent/shared/page-prompt.js';
import { writeFolder } from './config-files.js';
import { optionsOf } from './plugin-options.js';

export const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

/** A started env that ends with the test. All of `rows` are training tasks. */
export async function startWeb(t, options, rows = [{ instruction: 'Look.', check: 'false' }]) {
  const train_file = join(writeFolder(t, { 'tasks.jsonl': jsonLines(rows) }), 'tasks.jsonl');
  const env = plugin.create(optionsOf(plugin, { train_file, test_fraction: 0, ...options }), { config: { grpo: { env_timeout: 120 } } });
  t.teardown(() => env.dispose());
  await env.start();
  return env;
}

/** A server on loopback. A route is a page's HTML, or a handler. `asked` lists what reached it, and `connections()` counts sockets. */
export async function site(t, routes) {
  const asked = [];
  let connections = 0;
  const server = createServer((request, response) => {
    asked.push(request.url);
    const route = routes[request.url.split('?')[0]];
    if (typeof route === 'function') return route(request, response);
    const type = request.url.endsWith('.js') ? 'text/javascript' : 'text/html; charset=utf-8';
    response.writeHead(route === undefined ? 404 : 200, { 'content-type': type }).end(route);
  });
  server.on('connection', () => connections++).on('upgrade', (request, socket) => (asked.push(request.url), socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => (server.close(), server.closeAllConnections());
  t.teardown(close);
  return { url: `http://127.0.0.1:${server.address().port}`, asked, connections: () => connections, close };
}

/** An episode that is played by the elements' texts. It takes a task, or the fields of one. */
export async function browse(t, env, task = {}) {
  const $web = { instruction: 'Look.', path: '.', checks: ['false'], storage: {}, ...task };
  const session = await env.reset(task.data ? task : { id: 'look', place: 'here', template: 'row', maxSteps: 9, data: { $web } });
  t.teardown(() => session.close());
  return {
    session,
    observation: session.first,
    /** As the agent reads them, without their numbers. */
    get lines() {
      return this.observation.elements.map((element) => elementLine({ ...element, id: '#' }).replace(' #', ''));
    },
    async step(action) {
      return Object.assign(this, await session.step(action));
    },
    act(type, label, text) {
      const element = this.observation.elements.find((each) => each.text === label);
      if (!element) throw new Error(`no element ${label} among\n${this.lines.join('\n')}`);
      return this.step({ type, element: element.id, text });
    },
  };
}
