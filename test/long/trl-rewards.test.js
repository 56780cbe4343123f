// TRL's own reward functions, imported from TRL, give here the totals that its trainer gave.
import { spawnSync } from 'node:child_process';
import t from 'tap';
import plugin from '#plugins/reward/python/index.js';
import { agreesWithTrl } from '../support/rewards.js';

const python = process.env.RECIPE_PYTHON;
const probe = "import importlib.util as util; assert util.find_spec('trl') and util.find_spec('math_verify')";
const skip = !(python && spawnSync(python, ['-c', probe]).status === 0) && 'RECIPE_PYTHON names no Python with trl and math-verify';

t.setTimeout(600_000);
t.test("TRL's own", { skip, timeout: 600_000 }, (t) => agreesWithTrl(t, plugin, "TRL's own"));
