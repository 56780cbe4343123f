// One day's episode: the prompt, the tool that submits a schedule, and the verdict.
import round from 'lodash/round.js';
import type { EnvSession, Json, Message, Observation, Tool, ToolCall } from 'recipe-rl';
import { isJsonObject, spacedJson } from 'recipe-rl/experimental';
import { grade, optimalSchedule, settle, SHORTFALL_FLOOR, type Day, type Settlement } from './market.js';

export const RULES = `You trade for one grid battery for one day, and know each hour's price in dollars per MWh. Earn as much as you can.

Energy moves in whole units of unit_mwh. The battery starts with s0 units and holds from 0 to soc_levels.
Choose one integer for each hour: a positive one sells that many units, a negative one buys them, and 0 waits.
- In one hour you may sell up to k_dis units, or buy up to k_ch.
- The day's sales may not add up to more than cycle_cap_units.
- An hour that breaks a limit is cancelled, and so is every hour after it.
- A unit sold earns (price - c_deg) * unit_mwh. A unit bought costs price * unit_mwh / eta.
- End the day with at least s_end_min units. Missing ones are bought for you at the day's highest price, \
or ${SHORTFALL_FLOOR} if that is more.

Call submit_schedule once, with as many integers as there are prices.`;

export const SUBMIT: Tool = {
  name: 'submit_schedule',
  description: 'Hands in the schedule for the day. A valid one is final.',
  parameters: {
    type: 'object',
    properties: { actions: { type: 'array', items: { type: 'integer' }, description: 'One integer for each hour, in order.' } },
    required: ['actions'],
  },
};

export function situation({ battery, prices }: Day): string {
  return spacedJson({ battery, prices });
}

export function messagesOf(day: Day): Message[] {
  return [
    { role: 'system', content: RULES },
    { role: 'user', content: situation(day) },
  ];
}

/** What a demonstration says before its call: the limits, the extreme hours, and each trade with the charge that it leaves. */
export function rationale(day: Day, schedule: readonly number[]): string {
  const { battery, prices } = day;
  const { path } = settle(day, schedule);
  const ranked = [...prices.keys()].sort((a, b) => prices[a]! - prices[b]!);
  const listed = (hours: number[]): string => hours.map((hour) => `${hour + 1} (${prices[hour]})`).join(', ');
  const trades = schedule.flatMap((action, hour) =>
    action === 0 ? [] : [`Hour ${hour + 1}: ${action > 0 ? 'sell' : 'buy'} ${Math.abs(action)}, holding ${path[hour + 1]}.`],
  );
  return [
    `I hold ${battery.s0} of ${battery.soc_levels} units, may sell ${battery.cycle_cap_units} in all, and must keep ${battery.s_end_min}.`,
    `Lowest prices: hours ${listed(ranked.slice(0, 3))}. Highest: hours ${listed(ranked.slice(-3).reverse())}.`,
    ...(trades.length > 0 ? trades : ['No trade pays.']),
  ].join('\n');
}

export const MAX_TURNS = 4;
const MAX_CALLS = 24;

/** A list of integers, or a string of them between commas or spaces. Gives the schedule, or why it is none. */
export function parseSchedule(given: unknown, hours: number): number[] | string {
  let items = given;
  if (typeof given === 'string') {
    const words = given.trim().replace(/^\[(.*)\]$/s, '$1').split(/[\s,]+/);
    items = words.filter((word) => word !== '').map((word) => (/^[+-]?\d+$/.test(word) ? Number(word) : word));
  }
  if (!Array.isArray(items)) return `actions must be a list of ${hours} integers`;
  const wrong = items.findIndex((item) => !Number.isInteger(item));
  if (wrong >= 0) return `${JSON.stringify(items[wrong])} is not an integer`;
  return items.length === hours ? (items as number[]) : `actions has ${items.length} integers, but the day has ${hours} hours`;
}

/** `explains`: demonstrations give their reasons before the call. */
export function openSession(day: Day, explains: boolean): EnvSession {
  const first: Observation = { instruction: situation(day), messages: messagesOf(day), tools: [SUBMIT] };
  let settled: Settlement | undefined;
  let calls = 0;

  function answer(call: ToolCall): Json {
    if (settled || ++calls > MAX_CALLS) return { error: 'the day is over' };
    if (call.name !== SUBMIT.name) return { error: `the only tool is ${SUBMIT.name}` };
    const schedule = parseSchedule(isJsonObject(call.arguments) ? call.arguments.actions : undefined, day.prices.length);
    if (typeof schedule === 'string') return { submitted: false, error: schedule };
    settled = settle(day, schedule);
    const { truncatedAt, violation, path, profit } = settled;
    return { submitted: true, feasible: !violation, truncated_at: truncatedAt, violation, soc_path: path, profit_usd: round(profit, 2) };
  }

  return {
    first,
    async step(action) {
      const results = action.type === 'tools' ? action.calls.map((call) => spacedJson(answer(call))) : [];
      return { observation: { ...first, results }, over: settled !== undefined || calls >= MAX_CALLS };
    },
    async verdict() {
      const score = settled ? grade(day, settled.profit) : 0;
      const facts = { submitted: settled !== undefined, violation: settled?.violation ?? null, profit: settled?.profit ?? null };
      return { goal: score === 1, progress: score, sideEffects: [], score, facts };
    },
    async expert() {
      const actions = optimalSchedule(day);
      return { type: 'tools', calls: [{ name: SUBMIT.name, arguments: { actions } }], text: explains ? rationale(day, actions) : '' };
    },
  };
}
