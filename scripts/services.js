// The programs that the slow suite starts. A test whose program cannot be had is skipped, and says so.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { root, run } from './programs.js';
import { tryInstall } from './system.js';

/** By program: its Debian package, and arguments with which it only shows that it is there. */
const DEBIAN = {
  zsh: ['zsh', '--version'],
  'redis-server': ['redis-server', '--version'],
  ip: ['iproute2', '-V'],
  gcc: ['build-essential', '--version'],
};
/** Debian has neither. */
const CONDA_FORGE = {
  RECIPE_WEED: ['seaweedfs', 'weed', 'version'],
  RECIPE_LLAMA_SERVER: ['llama.cpp=*=cpu*', 'llama-server', '--version'],
};

const works = (program, ...args) => run(program, args, { stdio: 'ignore' });

function provideFromCondaForge(variable, [name, program, probe]) {
  if (process.env[variable] || works(program, probe)) return;
  const prefix = join(root, '.cache', program);
  const file = join(prefix, 'bin', program);
  if (!existsSync(file) && works('micromamba', '--version')) {
    console.error(`Installing ${program}`);
    run('micromamba', ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', name]);
  }
  if (existsSync(file)) process.env[variable] = file;
}

/** By variable: a folder under .cache, and the packages for it. OpenEnv stands apart, since its pins need not suit the loggers'. */
const PYTHONS = {
  RECIPE_PYTHON: ['python', 'test/oracle/loggers.txt'],
  RECIPE_OPENENV_PYTHON: ['openenv', 'test/oracle/openenv.txt'],
};

function providePython(variable, [name, requirements]) {
  if (process.env[variable]) return;
  const folder = join(root, '.cache', name);
  const python = join(folder, 'bin', 'python');
  console.error(`Installing the Python packages of ${requirements}`);
  if (!works(python, '-m', 'pip', '--version') && !works('python3', '-m', 'venv', folder)) {
    tryInstall('venv', 'sudo apt-get install python3-venv');
    works('python3', '-m', 'venv', folder);
  }
  const install = ['-m', 'pip', 'install', '--quiet', '--no-compile', '--requirement', join(root, requirements)];
  if (run(python, install)) process.env[variable] = python;
}

export function provideServices() {
  process.env.PATH += `${delimiter}/usr/sbin`;
  const missing = Object.entries(DEBIAN).flatMap(([program, [name, probe]]) => (works(program, probe) ? [] : [name]));
  if (missing.length > 0) tryInstall(missing.join(', '), `sudo apt-get install ${missing.join(' ')}`);
  for (const [variable, source] of Object.entries(CONDA_FORGE)) provideFromCondaForge(variable, source);
  for (const [variable, source] of Object.entries(PYTHONS)) providePython(variable, source);
}
