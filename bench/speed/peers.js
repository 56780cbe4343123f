// Finds the peers, and installs those in Python under .cache/bench.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { interpreter } from '#plugins/shared/python/process.js';
import { root, run } from '../../scripts/programs.js';
import { BenchError } from '../measure.js';

const CACHE = join(root, '.cache', 'bench');

const works = (program, args) => spawnSync(program, args, { stdio: 'ignore' }).status === 0;

export function hasModules(python, ...names) {
  return works(python, ['-c', 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))', ...names]);
}

/** `RECIPE_PYTHON` is used as it is, if it has TRL and PEFT. */
export function pythonWithPeers() {
  const given = interpreter(null);
  if (process.env.RECIPE_PYTHON && hasModules(given, 'trl', 'peft')) return given;
  const python = join(CACHE, 'venv', process.platform === 'win32' ? 'Scripts' : 'bin', 'python');
  const install = ['-m', 'pip', 'install', '--quiet', '-r', join(root, 'bench', 'speed', 'requirements.txt')];
  console.error(`installing the Python peers into ${CACHE}, unless they are there`);
  if ((hasModules(python, 'pip') || run(given, ['-m', 'venv', join(CACHE, 'venv')])) && run(python, install)) return python;
  throw new BenchError('The peers could not be installed. Set RECIPE_PYTHON to a Python that has bench/speed/requirements.txt.');
}

/** llama.cpp's benchmark program, if it is on PATH. None is installed: conda-forge's has no AVX, and is several times too slow. */
export function llamaBench() {
  const name = 'llama-batched-bench';
  return works(name, ['--version']) ? name : undefined;
}
