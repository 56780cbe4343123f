// What a schedule earns under the limits of the battery, the best schedule, and the grade of one against the other.
import round from 'lodash/round.js';

/** Energy is counted in whole units of `unit_mwh`. The names are GridSim's. */
export type Battery = {
  readonly unit_mwh: number;
  /** The most units sold, and bought, in an hour. */
  readonly k_dis: number;
  readonly k_ch: number;
  readonly soc_levels: number;
  /** The round trip's efficiency; the loss falls on buying. */
  readonly eta: number;
  /** Wear, in $ per MWh sold. */
  readonly c_deg: number;
  readonly cycle_cap_units: number;
  readonly s0: number;
  readonly s_end_min: number;
};

/** `prices` are in $ per MWh, one for each hour. */
export type Day = { readonly battery: Battery; readonly prices: readonly number[] };

export type Violation = 'rate' | 'soc_below_0' | 'soc_above_N' | 'cycle_cap';

export interface Settlement {
  /** The first hour that broke a rule, from 0. It and all later hours are idle. */
  readonly truncatedAt: number | null;
  readonly violation: Violation | null;
  /** The charge before the first hour and after each. */
  readonly path: readonly number[];
  readonly profit: number;
}

/** In $ per MWh. */
export const SHORTFALL_FLOOR = 50;

/** A positive action sells that many units, a negative one buys. `sold` counts the day's earlier sales. */
export function violationOf(battery: Battery, charge: number, sold: number, action: number): Violation | null {
  if (action < -battery.k_ch || action > battery.k_dis) return 'rate';
  if (charge - action < 0) return 'soc_below_0';
  if (charge - action > battery.soc_levels) return 'soc_above_N';
  return sold + Math.max(action, 0) > battery.cycle_cap_units ? 'cycle_cap' : null;
}

export function cashOf({ unit_mwh, eta, c_deg }: Battery, price: number, action: number): number {
  return (action > 0 ? price - c_deg : price / eta) * unit_mwh * action;
}

/** Units missing at the end of the day are bought back at its highest price. */
export function penaltyOf({ battery, prices }: Day, charge: number): number {
  return ((Math.max(0, battery.s_end_min - charge) * battery.unit_mwh) / battery.eta) * Math.max(SHORTFALL_FLOOR, ...prices);
}

/** Hours beyond `actions` are idle. */
export function settle(day: Day, actions: readonly number[]): Settlement {
  const { battery, prices } = day;
  let [charge, sold, cash] = [battery.s0, 0, 0];
  let violation: Violation | null = null;
  let truncatedAt: number | null = null;
  const path = [charge];
  for (const [hour, price] of prices.entries()) {
    const action = actions[hour] ?? 0;
    violation ??= violationOf(battery, charge, sold, action);
    if (violation) {
      truncatedAt ??= hour;
    } else {
      charge -= action;
      sold += Math.max(action, 0);
      cash += cashOf(battery, price, action);
    }
    path.push(charge);
  }
  return { truncatedAt, violation, path, profit: cash - penaltyOf(day, charge) };
}

/** In dollars: a larger action must gain more than this. */
const TIE = 1e-7;

/** The most profitable schedule, by backward induction over (hour, charge, units sold). Ties go to the smaller action, then to buying. */
export function optimalSchedule(day: Day): number[] {
  const { battery, prices } = day;
  const counts = Math.min(battery.cycle_cap_units, battery.k_dis * prices.length) + 1;
  const states = (battery.soc_levels + 1) * counts;
  const candidates = [0];
  for (let size = 1; size <= Math.min(battery.soc_levels, Math.max(battery.k_ch, battery.k_dis)); size++) candidates.push(-size, size);
  // A state is charge × counts + sold.
  const after = (state: number, action: number): number => state - action * counts + Math.max(action, 0);

  let values = Float64Array.from({ length: states }, (_, state) => -penaltyOf(day, Math.floor(state / counts)));
  const choices = prices.map(() => new Int16Array(states));
  for (let hour = prices.length - 1; hour >= 0; hour--) {
    const later = values;
    values = new Float64Array(states).fill(-Infinity);
    for (let state = 0; state < states; state++) {
      const sold = state % counts;
      for (const action of candidates) {
        if (sold + action >= counts || violationOf(battery, (state - sold) / counts, sold, action)) continue;
        const value = cashOf(battery, prices[hour]!, action) + later[after(state, action)]!;
        if (value <= values[state]! + TIE) continue;
        values[state] = value;
        choices[hour]![state] = action;
      }
    }
  }

  let state = battery.s0 * counts;
  return choices.map((choice) => {
    const action = choice[state]!;
    state = after(state, action);
    return action;
  });
}

/** What the best schedule earns over an idle day. */
export function headroomOf(day: Day): number {
  return settle(day, optimalSchedule(day)).profit - settle(day, []).profit;
}

/** R = clip(0.2 + 0.8 (P − P_idle) / (P_opt − P_idle), 0, 1) */
export function grade(day: Day, profit: number): number {
  const gain = profit - settle(day, []).profit;
  const headroom = headroomOf(day);
  if (headroom <= 1e-9) return Number(gain >= headroom - 1e-6);
  return round(Math.min(1, Math.max(0, 0.2 + (0.8 * gain) / headroom)), 6);
}
