// Chooses among the checkout's own tasks, and gives each its step limit.
import { InputError, type Task, type TaskSplits } from 'recipe-rl';
import type { MobilegymEnvOptions } from 'recipe-rl/schemas';

/** A task as the checkout lists it. */
export interface Listed {
  readonly name: string;
  readonly seed: number;
  readonly apps: readonly string[];
  readonly level: string;
  readonly own_steps: number | null;
  readonly answer_sheet: boolean;
}

type Options = Pick<MobilegymEnvOptions, 'tasks' | 'without_apps' | 'test_step_limits'>;

const ANSWER_SHEET_STEPS = { training: 10, benchmark: 15 };
/** For a level that the checkout's table lacks. */
const DEFAULT_STEPS = 30;
const MAX_NAMED = 8;

const suiteOf = ({ name }: Listed): string => name.split('.')[0]!;
const isCalled = (task: Listed, name: string): boolean => task.name === name || suiteOf(task) === name;
/** A task that names no app loads the data of all. */
const uses = (task: Listed, app: string): boolean => task.apps.length === 0 || task.apps.includes(app);

function refuseUnknown(all: readonly Listed[], options: Options): void {
  const name = options.tasks?.find((wanted) => !all.some((task) => isCalled(task, wanted)));
  if (name !== undefined) {
    throw new InputError(`env.tasks: neither split has a task or suite ${name}\n  the ids are in the checkout's bench_env/splits`);
  }
  const apps = [...new Set(all.flatMap((task) => task.apps))].sort();
  const app = options.without_apps.find((id) => !apps.includes(id));
  if (app !== undefined) throw new InputError(`env.without_apps: no task uses an app ${app}\n  the apps are ${apps.join(', ')}`);
}

function refuseWithoutData(tasks: readonly Listed[], missing: ReadonlyMap<string, readonly string[]>, without: readonly string[]): void {
  const apps = [...missing.keys()].filter((app) => tasks.some((task) => uses(task, app)));
  if (apps.length === 0) return;
  const lines = apps.map((app) => {
    const names = tasks.filter((task) => uses(task, app)).map((task) => task.name);
    const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
    return `  ${app} lacks ${missing.get(app)!.join(', ')}, for ${names.slice(0, MAX_NAMED).join(', ')}${more}`;
  });
  const count = tasks.filter((task) => apps.some((app) => uses(task, app))).length;
  throw new InputError(
    `env mobilegym: ${count} of ${tasks.length} tasks need app data that the checkout lacks, and no agent could solve them\n` +
      `${lines.join('\n')}\n` +
      `  add the files and build again, or leave those tasks out: 'env.without_apps=[${[...without, ...apps].join(',')}]'`,
  );
}

/** `missing` holds the absent data files by app, and `levelSteps` the step limit by level. */
export function chooseTasks(
  listed: Readonly<Record<'train' | 'test', readonly Listed[]>>,
  levelSteps: Readonly<Record<string, number>>,
  missing: ReadonlyMap<string, readonly string[]>,
  options: Options,
): TaskSplits {
  refuseUnknown([...listed.train, ...listed.test], options);
  const wanted = (task: Listed): boolean =>
    (options.tasks?.some((name) => isCalled(task, name)) ?? true) && !options.without_apps.some((app) => uses(task, app));
  const [train, test] = [listed.train.filter(wanted), listed.test.filter(wanted)];
  refuseWithoutData([...train, ...test], missing, options.without_apps);

  const taskOf = (task: Listed, limits: Options['test_step_limits']): Task => {
    const steps = (limits === 'benchmark' ? task.own_steps : null) ?? levelSteps[task.level] ?? DEFAULT_STEPS;
    return {
      id: `${task.name}@${task.seed}`,
      template: task.name,
      maxSteps: steps + (task.answer_sheet ? ANSWER_SHEET_STEPS[limits] : 0),
      tags: { level: task.level, suite: suiteOf(task) },
      data: { seed: task.seed },
    };
  };
  return { train: train.map((task) => taskOf(task, 'training')), test: test.map((task) => taskOf(task, options.test_step_limits)) };
}
