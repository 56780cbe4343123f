// public.txt is what has been released. A line of it is never edited or removed: docs/stability.md has the rules.
import { readFileSync } from 'node:fs';
import { definePlugin } from 'recipe-rl';
import * as agents from 'recipe-rl/plugins/agent';
import * as envs from 'recipe-rl/plugins/env';
import t from 'tap';
import { builtins } from '#plugins/index.js';
import { recorded, surface } from '../scripts/surface.js';

const today = surface();
// A key that had no default may get one.
const kept = new Set([...today, ...today.map((line) => line.split(' = ')[0])]);
t.ok(recorded().includes('export recipe-rl run'), 'the record is there');
t.strictSame(recorded().filter((line) => !kept.has(line)), [], 'no export, verb, flag, key, default or bundled model has gone or changed');

t.test('a release records each name of the entry points that are kept, and none of those that may change', async (t) => {
  const lines = ['export recipe-rl evaluate', 'export recipe-rl Verdict', 'export recipe-rl/env BrowserPool'];
  for (const line of [...lines, 'export recipe-rl/plugins/env pocket', 'entry point recipe-rl/experimental']) t.ok(kept.has(line), line);
  t.strictSame(today.filter((line) => /^export \S+(experimental .*| )$/.test(line)), []);
});

t.test('each built-in agent and env can be imported by its name, and wrapped', async (t) => {
  for (const [slot, exported] of [['agent', agents], ['env', envs]]) {
    t.strictSame({ ...exported }, Object.fromEntries(builtins.filter((each) => each.slot === slot).map((each) => [each.name, each])));
  }
  const terse = definePlugin({
    ...agents.chat,
    name: 'terse',
    create(options, context) {
      const agent = agents.chat.create(options, context);
      return { ...agent, messages: (...args) => [...agent.messages(...args), { role: 'user', content: 'Be brief.' }] };
    },
  });
  const agent = terse.create({ system_prompt: null }, { env: { observes: ['text'] } });
  t.strictSame(agent.messages({ instruction: 'Why?' }, []).map(({ content }) => content), ['Why?', 'Be brief.']);
});

/** The files and packages that importing `specifiers` loads at once. */
function loadedBy(...specifiers) {
  const loaded = new Set(specifiers.map((specifier) => import.meta.resolve(specifier)));
  for (const url of loaded) {
    if (!/^file:.*\.js$/.test(url)) continue;
    for (const [, next] of readFileSync(new URL(url), 'utf8').matchAll(/^(?:import|export) (?:.* from )?'(.*?)'/gm)) {
      loaded.add(next.startsWith('.') ? new URL(next, url).href : next.startsWith('recipe-rl') ? import.meta.resolve(next) : next);
    }
  }
  return [...loaded];
}

t.test('defining a plugin loads no trainer, browser, native code or queue', async (t) => {
  const heavy = /^(puppeteer|sharp|koffi|onnx|bullmq|ioredis|minio|undici)|\/(train\/loop|train\/rollouts|run\/run|policy\/load)\.js/;
  const loaded = loadedBy('recipe-rl/env', 'recipe-rl/experimental', '#plugins/index.js');
  t.ok(loaded.some((url) => url.endsWith('/browser/pool.js')), 'the imports were followed');
  t.strictSame(loaded.filter((each) => heavy.test(each)), []);
  t.ok(loadedBy('recipe-rl').length < 25, 'and recipe-rl alone loads little');
});
