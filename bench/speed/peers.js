// Finds the peers, or installs them under .cache/bench.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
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

/** llama.cpp's benchmark program: the one on PATH, or conda-forge's if there is a micromamba to install it. */
export function llamaBench() {
  const name = 'llama-batched-bench';
  if (works(name, ['--version'])) return name;
  const prefix = join(CACHE, 'llama.cpp');
  const program = join(prefix, 'bin', name);
  if (!existsSync(program)) run('micromamba', ['create', '--yes', '--quiet', '-p', prefix, '-c', 'conda-forge', 'llama.cpp=*=cpu*']);
  return existsSync(program) ? program : undefined;
}
