// `reward=function`: the user's JavaScript function scores each episode, in a child process (process.ts, child.ts).
import { definePlugin, type Episode, type ScoreContext, type Verdict } from 'recipe-rl';
import { checkExists } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import type { FunctionOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/function.schema.json' with { type: 'json' };
import { packed } from './messages.js';
import { FunctionProcess } from './process.js';

export default definePlugin({
  slot: 'reward',
  name: 'function',
  schema,
  create(options: FunctionOptions, { key }) {
    checkExists(`${key}.file`, options.file);
    let context: ScoreContext | undefined;
    const early: [topic: string, message: string][] = [];
    const runner = new FunctionProcess(options, key, (...warning) => (context ? context.warn(...warning) : early.push(warning)));
    const inOrder = limiter(1);
    return {
      // The process has limits of its own, which also hold under a plugin that wraps this one.
      concurrency: Infinity,
      timeLimit: Infinity,
      start: () => runner.start(),
      async score(episode: Episode, verdict: Verdict, given?: ScoreContext) {
        context = given;
        for (const warning of early.splice(0)) context?.warn(...warning);
        return runner.call(await inOrder(() => packed(episode, verdict)));
      },
      dispose: () => runner.dispose(),
    };
  },
});
