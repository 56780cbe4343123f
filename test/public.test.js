// public.txt is what has been released. A line of it is never edited or removed: docs/stability.md has the rules.
import t from 'tap';
import { recorded, surface } from '../scripts/surface.js';

const today = surface();
// A key that had no default may get one.
const kept = new Set([...today, ...today.map((line) => line.split(' = ')[0])]);
t.ok(recorded().includes('export recipe-rl run'), 'the record is there');
t.strictSame(recorded().filter((line) => !kept.has(line)), [], 'no export, verb, flag, key, default or bundled model has gone or changed');
