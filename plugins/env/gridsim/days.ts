// A day's battery and prices, drawn at random or read from a file.
import clamp from 'lodash/clamp.js';
import round from 'lodash/round.js';
import { InputError, Random } from 'recipe-rl';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import { holdsRows, readRows, type BadRows, type Row } from 'recipe-rl/env';
import { isJsonObject } from 'recipe-rl/experimental';
import { jsonLinesOf } from 'recipe-rl/plugins/shared/data/json.js';
import type { GridsimOptions } from 'recipe-rl/schemas';
import { headroomOf, type Battery, type Day } from './market.js';

type Size = GridsimOptions['size'];
export type Split = 'train' | 'test';

/** In $ per MW. GridSim drops days on which the optimum gains less. */
const MIN_HEADROOM = 22;
/** The share of all price curves that only the test split can draw. */
const TEST_SHARE = 0.2;

/** The prices of a small day, in $ per MWh. */
export const SMALL_PRICES = { step: 10, max: 150 };

/** A full one has GridSim's ranges: 7.5 to 225 MW, for 1, 2 or 4 hours. */
export function drawBattery(size: Size, random: Random): Battery {
  const small = size === 'small';
  const rate = random.pick(small ? [1, 2] : [2, 3, 4]);
  const levels = small ? random.pick([2, 3, 4]) : rate * random.pick([1, 2, 4]);
  const half = Math.floor(levels / 2);
  return {
    unit_mwh: small ? 10 : round(random.pick([7.5, 15, 30, 60, 90, 150, 225]) / rate, 3),
    k_dis: rate,
    k_ch: rate,
    soc_levels: levels,
    eta: random.pick([0.8, 0.85, 0.9]),
    c_deg: random.pick([0, 4, 8]),
    cycle_cap_units: Math.floor(random.pick([1, 1.5, 2]) * levels + 0.5),
    s0: random.pick([0, half, levels]),
    s_end_min: random.pick([0, half]),
  };
}

/** log price = a level + a morning peak + an evening peak − a solar dip + noise that carries over from one hour to the next. */
function drawPrices(size: Size, random: Random): number[] {
  const [hours, level, roughness] = size === 'small' ? [8, 40, 0.45] : [24, 25, 0.12];
  const bump = (hour: number, spread: number, width: number, height: number): ((time: number) => number) => {
    const [centre, top] = [hour + spread * random.normal(), height * random.next()];
    return (time) => top * Math.exp(-(((time - centre) / width) ** 2) / 2);
  };
  const bumps = [bump(7, 1, 1.5, 0.8), bump(18.5, 1.5, 2, 1.4), bump(12.5, 1, 2.5, -0.7)];
  const base = Math.log(level) + 0.25 * random.normal();
  let noise = 0;
  return Array.from({ length: hours }, (_, index) => {
    noise = 0.6 ** (24 / hours) * noise + roughness * random.normal();
    const price = Math.exp(bumps.reduce((sum, at) => sum + at(((index + 0.5) * 24) / hours), base + noise));
    const { step, max } = SMALL_PRICES;
    return size === 'small' ? clamp(Math.round(price / step) * step, step, max) : round(price, 2);
  });
}

/** A curve's split depends on its prices alone, so no seed trains on a test day, with any battery. */
export function drawDays(size: Size, split: Split, seed: number, count: number): Day[] {
  const days = new Map<string, Day>();
  const random = new Random('gridsim', split, seed);
  while (days.size < count) {
    const prices = drawPrices(size, random);
    if (new Random('gridsim split', ...prices).next() < TEST_SHARE !== (split === 'test')) continue;
    const day = { battery: drawBattery(size, random), prices };
    if (headroomOf(day) >= MIN_HEADROOM * day.battery.unit_mwh * day.battery.k_dis) days.set(prices.join(), day);
  }
  return [...days.values()];
}

/** These bound the optimum's table, of hours × levels × units sold. */
const MAX_HOURS = 48;
const MAX_UNITS = 64;

function batteryOf(given: unknown, refuse: (what: string) => never): Battery {
  if (!isJsonObject(given)) return refuse('battery is not an object');
  const field = (name: keyof Battery, what: string, fits: (value: number) => boolean): number => {
    const value = given[name];
    return Number.isFinite(value) && fits(value as number) ? (value as number) : refuse(`battery.${name} must be ${what}`);
  };
  const units = (name: keyof Battery, min: number, max: number): number =>
    field(name, `an integer from ${min} to ${max}`, (value) => Number.isInteger(value) && value >= min && value <= max);
  const levels = units('soc_levels', 1, MAX_UNITS);
  return {
    unit_mwh: field('unit_mwh', 'a number above 0', (value) => value > 0),
    k_dis: units('k_dis', 1, MAX_UNITS),
    k_ch: units('k_ch', 1, MAX_UNITS),
    soc_levels: levels,
    eta: field('eta', 'a number above 0 and up to 1', (value) => value > 0 && value <= 1),
    c_deg: field('c_deg', 'a number from 0', (value) => value >= 0),
    cycle_cap_units: units('cycle_cap_units', 0, MAX_HOURS * MAX_UNITS),
    s0: units('s0', 0, levels),
    s_end_min: units('s_end_min', 0, levels),
  };
}

function dayOf({ place, value }: Row, size: GridsimOptions['size']): Day {
  const refuse = (what: string): never => {
    throw new InputError(`${place}  ${what}\n  write a day as {"prices": [20.5, 18, …]}, with or without a "battery"`);
  };
  if (!Array.isArray(value.prices)) return refuse('has no list of prices');
  const prices = value.prices as number[];
  if (prices.length === 0 || prices.length > MAX_HOURS) refuse(`has ${prices.length} prices, but a day has 1 to ${MAX_HOURS}`);
  const wrong = prices.findIndex((price) => !Number.isFinite(price));
  if (wrong >= 0) refuse(`price ${wrong + 1} is not a finite number: ${JSON.stringify(prices[wrong])}`);
  if (value.battery != null) return { battery: batteryOf(value.battery, refuse), prices };
  return { battery: drawBattery(size, new Random('gridsim battery', ...prices)), prices };
}

export function readDays(file: string, size: GridsimOptions['size'], bad: BadRows): Promise<Day[]> {
  const rows = (holdsRows(file) ? readRows : jsonLinesOf)(file, bad.note);
  return readEach(rows, bad, `${file} holds no days\n  write one {"prices": […]} on each line`, (row) => dayOf(row, size));
}
