import type { BadRows } from '../../../core/data/bad-rows.js';
import { holdsRows, readRows, type Row } from '../../../core/data/rows.js';
import { InputError } from '../../../core/errors.js';
import { isJsonObject } from '../../../core/hub/folder.js';
import { jsonLinesOf } from '../../../core/jsonl.js';
import { Random } from '../../../core/random.js';
import type { GridsimOptions } from '../../../schemas/options.js';
import { drawBattery } from './days.js';
import type { Battery, Day } from './physics.js';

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

export async function readDays(file: string, size: GridsimOptions['size'], bad: BadRows): Promise<Day[]> {
  const days: Day[] = [];
  const before = bad.lines.length;
  const read = holdsRows(file) ? readRows : jsonLinesOf;
  for await (const row of read(file, bad.note)) await bad.attempt(() => days.push(dayOf(row, size)));
  if (days.length > 0 || bad.lines.length > before) return days;
  throw new InputError(`${file} holds no days\n  write one {"prices": […]} on each line`);
}
