// MobileGym's real simulator, for the long tests and the benchmark. RECIPE_MOBILEGYM names a built checkout.
import { join, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { packageRoot } from '#core/base/paths.js';
import agentPlugin from '#plugins/agent/mobilegym/index.js';
import { pythonOf } from '#plugins/env/mobilegym/checkout.js';
import envPlugin from '#plugins/env/mobilegym/index.js';
import { confinedTo, serveSite } from '#plugins/env/mobilegym/site.js';
import { findBrowser } from '#plugins/shared/browser/find.js';
import { BROWSER_FLAGS } from '#plugins/shared/browser/launch.js';
import { Bridge } from '#plugins/shared/python/bridge.js';

export const root = process.env.RECIPE_MOBILEGYM && resolve(process.env.RECIPE_MOBILEGYM);
export const needsCheckout = !root && 'set RECIPE_MOBILEGYM to a built checkout of MobileGym: see docs/environments/gui-benchmarks.md';

export const defaultsOf = ({ schema }) =>
  Object.fromEntries(Object.entries(schema.properties).map(([key, option]) => [key, option.default]));

/** The env, not yet started, and the paper's agent for it. */
export function simulator(options) {
  const env = envPlugin.create({ ...defaultsOf(envPlugin), root, tasks: ['clock'], ...options });
  return { env, agent: agentPlugin.create({ ...defaultsOf(agentPlugin), prompt_from: root }, { env }) };
}

/** `seed` is a split's, from which MobileGym derives each task's. */
export function scriptedTask({ name, seed }) {
  return { id: name, template: name, maxSteps: 15, data: { seed: (seed ^ crc32(`${name}:0`)) >>> 0 } };
}

/** Plays `script.replies`, of which the last ends the episode, and leaves the session open. `previous` is closed on the reset's clock. */
export async function playScript({ env, agent }, script, previous) {
  const times = { reset: [], step: [] };
  const timed = async (kind, work) => {
    const start = performance.now();
    const result = await work();
    times[kind].push(performance.now() - start);
    return result;
  };
  const session = await timed('reset', async () => {
    await previous?.close();
    return env.reset(scriptedTask(script));
  });
  const observations = [session.first];
  const actions = script.replies.map((reply) => agent.parse(JSON.stringify(reply)));
  for (const action of actions.slice(0, -1)) observations.push((await timed('step', () => session.step(action))).observation);
  return { session, instruction: session.first.instruction, observations, verdict: await session.verdict(), times };
}

/** MobileGym's own runner, in the same Chromium and on the same server as ours. `pause` is its setting, in seconds. */
export async function ownRunner({ count = 1, pause, clock = null }) {
  const site = await serveSite(root, null);
  const script = join(packageRoot, 'test/oracle/mobilegym_runner.py');
  const program = { name: 'runner', python: pythonOf({ python: null, root }), script, cwd: root };
  const flags = [...BROWSER_FLAGS, ...confinedTo(site)];
  const url = `http://phone.localhost:${site.port}/`;
  const bridge = new Bridge(program, { url, browser: findBrowser(), flags, count, pause, clock }, 600);
  return {
    async play(script, phone = 0) {
      const { python } = await bridge.connect();
      return python.call('play', { name: script.name, seed: scriptedTask(script).data.seed, replies: script.replies, phone }, 600);
    },
    dispose: () => bridge.dispose().then(site.close),
  };
}

const click = (x, y) => ({ action: 'CLICK', point: [x, y] });
const REWARDS = { 'success': 1, 'side effect': 0.8, 'fail': 0 };
const script = (name, seed, outcome, ...replies) =>
  ({ name, seed, outcome, reward: REWARDS[outcome], replies: [...replies, { action: 'COMPLETE' }] });
const fillIn = (value) => [{ action: 'AWAKE', value: 'answer_sheet' }, { action: 'TYPE', value, point: [500, 195] }];
const submit = [{ action: 'BACK' }, click(500, 942)];

export const SCRIPTS = [
  script('wechat.OpenNewFriends', 42, 'success', click(375, 960), click(300, 130)),
  script('alipay.ShowReceiveQRCode', 42, 'success', click(390, 175), click(300, 805)),
  script('calendar.ToggleShowWeekNumber', 42, 'success', click(880, 89), click(250, 853), click(845, 523)),
  script('weather.EnableNightDnd', 43, 'success', click(900, 85), click(680, 212), click(845, 521)),
  script('sms.OpenConversationBySender', 43, 'success', click(500, 575)),
  script('clock.ToggleAlarm', 43, 'success', click(858, 763)),
  script('notes.ReadNotesCount', 42, 'success', ...fillIn('5'), ...submit),
  script('clock.ToggleAlarm', 43, 'side effect', click(858, 763), click(858, 525)),
  script('clock.ToggleAlarm', 43, 'fail', click(858, 525)),
  script('notes.ReadNotesCount', 42, 'fail', ...fillIn('4'), ...submit),
  { ...script('notes.ReadNotesCount', 42, 'fail', ...fillIn('5')), reward: 0.4 },
];

/** The actions that the scripts above do not use. */
export const TOUR = script(
  'wechat.OpenNewFriends',
  42,
  'fail',
  { action: 'SWIPE', point1: [500, 800], point2: [500, 600] },
  { action: 'LONGPRESS', point: [500, 400] },
  { action: 'HOME' },
  { action: 'RECENT' },
  { action: 'AWAKE', value: 'Settings' },
  { action: 'DRAG', point1: [500, 800], point2: [500, 500] },
  { action: 'DOUBLE_TAP', point: [500, 20] },
  { action: 'TYPE', value: 'nowhere' },
  { action: 'ENTER' },
  { action: 'WAIT', value: 0.2 },
  { action: 'AWAKE', value: 'no such app' },
  { action: 'FLY' },
  { action: 'ANSWER', value: 'ignored' },
);
