// Whether a task is done: by its row's expressions, which are evaluated in the page, and by the `check` of the user's module.
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'puppeteer-core';
import { InputError, messageOf, RecipeError, type Json } from 'recipe-rl';

/** What the functions of `env.module` are given. */
export interface HookContext {
  /** The tab in front. In `setup` it is still blank. */
  readonly page: Page;
  readonly row: Readonly<Record<string, Json>>;
  /** The app's address. */
  readonly url: string;
  /** What `setup` returned. */
  readonly state?: unknown;
  /** The text after the agent's `done`. */
  readonly answer: string;
  readonly downloads: readonly string[];
}

export interface Hooks {
  setup?(context: HookContext): unknown;
  check?(context: HookContext): boolean | readonly boolean[] | Promise<boolean | readonly boolean[]>;
  teardown?(context: HookContext): unknown;
}

/** The user's own code threw, and not the browser. */
export class TaskFault extends RecipeError {
  constructor(
    readonly finding: string,
    readonly remedy: string,
  ) {
    super(`${finding}\n  ${remedy}`);
  }
}

export async function loadHooks(file: string | null): Promise<Hooks> {
  if (file === null) return {};
  const hooks = await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    throw new InputError(`env.module: ${file} could not be loaded: ${messageOf(error)}`);
  });
  const given = ['setup', 'check', 'teardown'].filter((name) => name in hooks);
  if (given.length > 0 && given.every((name) => typeof hooks[name] === 'function')) return hooks as Hooks;
  throw new InputError(`env.module: ${file} must export setup, check or teardown, each as a function\n  see docs/environments/web.md`);
}

export async function callHook(hooks: Hooks, name: keyof Hooks, context: HookContext): Promise<unknown> {
  try {
    return await hooks[name]?.(context);
  } catch (error) {
    if (!context.page.browser().connected) throw error;
    throw new TaskFault(`the ${name} of env.module threw: ${messageOf(error).split('\n')[0]}`, 'mend the module or the row');
  }
}

async function holds(check: string, { page, answer, downloads }: HookContext): Promise<boolean> {
  const body = `const value = await (\n${check}\n); return typeof value === 'function' ? 'a function that is never called' : !!value`;
  const script = `(async (answer, downloads) => { try { ${body} } catch (error) { return String(error) } })`;
  const result = await page.evaluate(`${script}(${JSON.stringify(answer)}, ${JSON.stringify(downloads)})`);
  if (typeof result === 'boolean') return result;
  const remedy = "a check must be true or false on every page of the app; reach for what may be missing with ?. as in window.cart?.total";
  throw new TaskFault(`the check failed with ${String(result).slice(0, 200)}`, remedy);
}

/** For each check, whether it passes. */
export async function judge(checks: readonly string[], hooks: Hooks, context: HookContext): Promise<boolean[]> {
  const results: unknown[] = [];
  for (const check of checks) results.push(await holds(check, context));
  if (hooks.check) results.push(...[await callHook(hooks, 'check', context)].flat());
  if (results.length > 0 && results.every((result) => typeof result === 'boolean')) return results;
  throw new TaskFault('the check of env.module gave neither true nor false', 'return one of them, or a list of them');
}
