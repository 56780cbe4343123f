import { resolve } from 'node:path';
import memoize from 'lodash/memoize.js';
import { secretHider } from '../core/base/secrets.js';
import { Composer } from '../core/config/composer.js';
import { childOf, isMap, type Node } from '../core/config/node.js';
import { formatJson, formatYaml } from '../core/config/print.js';
import { ConfigError, problemText, type Problem } from '../core/config/problem.js';
import { isFile } from '../core/config/source.js';
import { isPlainConfig, plainSource } from '../core/recipe/find.js';
import { secretFinder, withoutSecrets } from '../core/recipe/secrets.js';
import { printConfig } from './streams.js';

interface Flags {
  readonly json?: boolean;
  readonly multirun?: boolean;
  readonly dialect?: 'hydra' | 'nemo-rl';
}

const MOST_CHARACTERS_HELD = 64 * 2 ** 20;

interface Subject extends Pick<Composer, 'jobs'> {
  /** The config, without its secrets. */
  compose(overrides: readonly string[], number?: number): Node;
}

async function open(ref: string, { dialect }: Flags): Promise<Subject> {
  const path = resolve(ref);
  const source = plainSource(path);
  if (dialect === 'nemo-rl' || isPlainConfig(path, source)) {
    const onWarning = memoize((problem: Problem) => console.error(`warning: ${problemText(problem)}`), problemText);
    const marker = isFile(path) ? childOf(source.read(path).root, 'recipe') : undefined;
    if (marker?.value === '1' || marker?.value === 1) {
      onWarning({ origin: marker.origin, message: 'this file is composed as plain Hydra', hint: 'for a recipe, write exactly recipe: 1' });
    }
    const composer = new Composer(path, { source, dialect, onWarning });
    const holdsSecret = secretFinder(process.env);
    const hidden = (tree: Node): Node => (isMap(tree) && holdsSecret(tree) ? withoutSecrets(tree, process.env, false) : tree);
    return { compose: (...job) => hidden(composer.compose(...job)), jobs: (overrides) => composer.jobs(overrides) };
  }
  const [{ openRecipe }, { builtins }] = await Promise.all([import('../core/recipe/load.js'), import('../plugins/index.js')]);
  const files = await openRecipe(ref, { plugins: builtins });
  return { compose: (overrides) => files.load(overrides).resolved.tree, jobs: (overrides) => files.jobs(overrides) };
}

function composeJob(subject: Subject, job: readonly string[], number: number): Node {
  try {
    return subject.compose(job, number);
  } catch (error) {
    if (!(error instanceof ConfigError) || job.length === 0) throw error;
    throw new ConfigError([...error.problems, { message: `in the sweep's point ${job.join(' ')}` }]);
  }
}

export default async function compose([ref, ...overrides]: string[], flags: Flags): Promise<void> {
  const subject = await open(ref!, flags);
  if (!flags.multirun) {
    const tree = subject.compose(overrides);
    await printConfig(flags.json ? `${formatJson(tree)}\n` : formatYaml(tree));
    return;
  }
  const jobs = subject.jobs(overrides);
  const hide = secretHider();
  const textOf = (job: readonly string[], index: number): string => {
    const tree = composeJob(subject, job, index);
    if (flags.json) return `${index > 0 ? ',\n' : ''}${formatJson(tree)}`;
    return `--- # ${JSON.stringify(job.map(hide))}\n${formatYaml(tree)}`;
  };
  // One bad point is an error, so all are composed before any is printed. Those that memory cannot hold are composed twice.
  let characters = 0;
  const held = jobs.map((job, index) => {
    const text = textOf(job, index);
    return (characters += text.length) <= MOST_CHARACTERS_HELD ? text : undefined;
  });
  if (flags.json) process.stdout.write('[');
  for (const [index, job] of jobs.entries()) {
    if (!(await printConfig(held[index] ?? textOf(job, index)))) return;
  }
  if (flags.json) process.stdout.write(']\n');
}
