import { Ajv } from 'ajv';
import { imageFromRgb } from '#core/model/images/image.js';
import { sessionOpener } from '#plugins/env/pocket/session.js';
import { taskSplits } from '#plugins/env/pocket/tasks.js';
import schema from '../../schemas/env/pocket.schema.json' with { type: 'json' };

const fillDefaults = new Ajv({ useDefaults: true, strict: false }).compile(schema);

export function pocketSplits(given) {
  const options = structuredClone(given);
  if (!fillDefaults(options)) throw new Error(JSON.stringify(fillDefaults.errors));
  return taskSplits(options);
}

const BLACK = imageFromRgb(128, 256, new Uint8Array(128 * 256 * 3));

/** A session whose screenshots are black, so it needs no browser. */
export const openBlind = sessionOpener(async () => BLACK);

/** Lets the expert play on, and gives its actions without the closing `done`. */
export async function demonstrate(session, limit = 20) {
  const actions = [];
  while (actions.length < limit) {
    const action = await session.expert();
    if (action.type === 'done') break;
    actions.push(action);
    if (action.type === 'abort' || (await session.step(action)).over) break;
  }
  return actions;
}

/** A tap on the centre of a cell; row 0 is the title bar. */
export function tap(column, row) {
  return { type: 'tap', point: [(column + 0.5) / 4, (row + 0.5) / 8] };
}
