// `env=program`: any program that calls OpenAI's API is the agent and the environment at once. It is pointed at an endpoint in this
// process, and each of its calls is a turn (session.ts).
import { existsSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { definePlugin, InputError, type Env } from 'recipe-rl';
import { checkExists } from 'recipe-rl/env';
import type { ProgramOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/program.schema.json' with { type: 'json' };
import type { Launcher } from './launcher.js';
import { partsOf } from './runners.js';
import { splitsOf } from './tasks.js';

function checkCommand([file, script = '']: readonly string[]): void {
  const { PATH = '', PATHEXT = '' } = process.env;
  const places = /[\\/]/.test(file!) ? [file!] : PATH.split(delimiter).map((folder) => join(folder, file!));
  if (!places.some((place) => ['', ...PATHEXT.split(';')].some((ending) => existsSync(place + ending)))) {
    const remedy = 'write the program and each of its arguments as an item of the list, as in [node, agent.mjs]; no shell reads them';
    throw new InputError(`env.command starts with ${file}, but there is no such program\n  ${remedy}`);
  }
  if (/^(node|python[\d.]*)$/.test(basename(file!)) && /^[^-].*\.(py|[cm]?[jt]s)$/.test(script)) checkExists('env.command', script);
}

export default definePlugin({
  slot: 'env',
  name: 'program',
  schema,
  defaults: { agent: 'relay', reward: 'score' },
  check({ command, module, train_file, test_file }: ProgramOptions, { key, error, noEffect }) {
    const at = (...names: (keyof ProgramOptions)[]): string[] => names.map((name) => `${key}.${name}`);
    if (!command && !module) error([key], 'env program has nothing to run', `set ${key}.command, such as [node, agent.mjs]`);
    if (command && module) error(at('module', 'command'), `${key}.command and ${key}.module are both set`, 'set one of them to null');
    if (train_file === null && test_file === null) error([key], 'env program has no tasks', `set ${key}.train_file`);
    if (test_file !== null) noEffect(at('test_fraction'), at('test_file'), 'the test rows have a file of their own');
    if (!module || !partsOf(module).isPython) noEffect(at('python'), at('module'), 'only a Python module is run by it');
  },
  create(options: ProgramOptions, { config }) {
    for (const name of ['train_file', 'val_file', 'test_file'] as const) checkExists(`env.${name}`, options[name]);
    if (options.command) checkCommand(options.command);
    if (options.module) checkExists('env.module', partsOf(options.module).file);
    let launcher: Launcher | undefined;
    const env: Env = {
      observes: ['messages', 'tools'],
      actions: ['answer', 'tools'],
      ownsChat: true,
      waits: true,
      isolated: true,
      maxParallel: options.max_parallel,
      // A session keeps its own time, and can then say what the program last wrote.
      timeLimits: { reset: Infinity, step: Infinity },
      tasks: () => splitsOf(options),
      reset: (task) => launcher!.open(task),
    };
    return {
      ...env,
      async start() {
        if (!options.command && !options.module) throw new InputError('env program has nothing to run\n  set env.command or env.module');
        const { Launcher } = await import('./launcher.js');
        await (launcher = new Launcher(options, config)).start();
      },
      dispose: async () => launcher?.close(),
    };
  },
});
