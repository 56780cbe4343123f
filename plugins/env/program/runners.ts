// The two ways to play an episode: a command that is started for it, or a module's function, called in a process that lasts. Such a
// process plays one episode at a time, so a crash or a hang costs no other.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { InputError, messageOf, type Json } from 'recipe-rl';
import { interpreter, PYTHON_DIR, withDeadline } from 'recipe-rl/env';
import { tryParseJson } from 'recipe-rl/experimental';
import { killMarked, MARK } from 'recipe-rl/plugins/shared/marked-processes.js';
import { accessVariables, endOf, type Processes, type Program } from './processes.js';

/** What it printed or returned, or else how it failed. */
export type Outcome = { readonly output: string } | { readonly failure: string };

export interface Running {
  readonly ended: Promise<Outcome>;
  /** The end of its standard error. */
  log(): string;
  /** Resolves when nothing of the episode runs any more. */
  stop(): Promise<void>;
}

export interface Runner {
  /** What messages call the program. */
  readonly name: string;
  /** Finds out whether it can run at all. */
  prepare?(): Promise<void>;
  run(row: Json, key: string): Running;
}

export function commandRunner(command: readonly string[], processes: Processes, url: string): Runner {
  return {
    name: command.join(' ').slice(0, 100),
    run(row, key) {
      const program = processes.start(command, accessVariables(url, key));
      program.child.stdin?.end(`${JSON.stringify(row)}\n`);
      const outcomeOf = (end: string): Outcome =>
        end === 'exit code 0' ? { output: program.stdout.text } : { failure: `ended with ${end}` };
      return { ended: program.exited.then(outcomeOf), log: () => program.stderr.text, stop: () => program.kill() };
    },
  };
}

/** `agent.py:play` as its file and its function's name. */
export function partsOf(module: string): { readonly file: string; readonly name: string; readonly isPython: boolean } {
  const [, file = module, name] = /^(.*\.\w+):(\w+)$/.exec(module) ?? [];
  const isPython = file.endsWith('.py');
  return { file, name: name ?? (isPython ? 'episode' : 'default'), isPython };
}

/** The process of module-host.ts or python/recipe_program.py. On descriptor 3 it writes an `Outcome` for loading, then for each row. */
class Host {
  readonly loaded: Promise<Outcome>;
  private readonly lines: AsyncIterator<string> | undefined;
  private episodes = 0;

  constructor(readonly program: Program) {
    const input = program.child.stdio?.[3] as Readable | undefined;
    this.lines = input && createInterface({ input })[Symbol.asyncIterator]();
    this.loaded = this.next();
  }

  /** Gives the episode's mark too. */
  play(row: Json, access: Readonly<Record<string, string>>): [Promise<Outcome>, string] {
    const mark = `${this.program.mark}${this.episodes++}/`;
    this.program.stderr.text = '';
    this.program.child.stdin?.write(`${JSON.stringify({ row, variables: { ...access, [MARK]: mark } })}\n`);
    return [this.loaded.then((outcome) => ('failure' in outcome ? outcome : this.next())), mark];
  }

  private async next(): Promise<Outcome> {
    const line = await this.lines?.next().catch(() => undefined);
    const outcome = line && !line.done && (tryParseJson(line.value) as Outcome | undefined);
    if (outcome) return outcome;
    await this.program.kill();
    return { failure: `ended with ${await this.program.exited}` };
  }
}

export function moduleRunner(module: string, python: string | null, seconds: number, processes: Processes, url: string): Runner {
  const { file, name, isPython } = partsOf(module);
  const host = isPython
    ? [interpreter(python), join(PYTHON_DIR, 'recipe_program.py')]
    : [process.execPath, fileURLToPath(new URL('module-host.js', import.meta.url))];
  const start = (): Host => new Host(processes.start([...host, file, name], accessVariables(url, 'no-episode-yet'), 4));
  let idle: Host[] = [];
  return {
    name: module,
    async prepare() {
      const first = start();
      const outcome = await withDeadline(first.loaded, seconds * 1000, 'it').catch((error: unknown) => ({ failure: messageOf(error) }));
      if ('output' in outcome) return void idle.push(first);
      await first.program.kill();
      const finding = `env.module ${module} cannot be loaded: ${outcome.failure}`;
      throw new InputError([finding, ...endOf(first.program.stderr.text)].join('\n  '));
    },
    run(row, key) {
      idle = idle.filter(({ program }) => program.isRunning);
      const taken = idle.pop() ?? start();
      const [played, mark] = taken.play(row, accessVariables(url, key));
      let hasReturned = false;
      return {
        ended: played.then((outcome) => ((hasReturned = 'output' in outcome), outcome)),
        log: () => taken.program.stderr.text,
        async stop() {
          // After a failure, the module's state is in doubt.
          if (!hasReturned) return taken.program.kill();
          await killMarked(mark);
          idle.push(taken);
        },
      };
    },
  };
}
