// A bundled stand-in for search over Wikipedia: questions of several hops about small invented worlds, for Dr. Zero's solver and proposer.
import memoize from 'lodash/memoize.js';
import { definePlugin, type Env } from 'recipe-rl';
import { embeddedIndex } from 'recipe-rl/plugins/env/shared/search/bm25.js';
import { SearchSession } from 'recipe-rl/plugins/env/shared/search/session.js';
import { checkRatio, isProposerData } from 'recipe-rl/plugins/env/shared/search/tasks.js';
import type { AlmanacOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/almanac.schema.json' with { type: 'json' };
import { demonstration, HOME, testTasks, trainingTasks, type Origin } from './tasks.js';
import { NAMES, PROMPTS, World } from './world.js';

export default definePlugin({
  slot: 'env',
  name: 'almanac',
  schema,
  check(options: AlmanacOptions, context) {
    checkRatio(options.hop_ratio, 'hop_ratio', context);
    checkRatio(options.solver_hop_ratio, 'solver_hop_ratio', context);
    if (options.demonstrated_hop_ratio) checkRatio(options.demonstrated_hop_ratio, 'demonstrated_hop_ratio', context);
  },
  create(options: AlmanacOptions, { config }): Env {
    const worlds = memoize((key: string) => new World(key));
    const indexes = memoize((key: string) => embeddedIndex(NAMES.map((name) => worlds(key).passage(name)), 1));
    return {
      observes: ['text', 'tools'],
      actions: ['tools'],
      maxParallel: Infinity,
      waits: false,
      tasks: async () => ({ train: trainingTasks(worlds, options, config.seed), test: testTasks(worlds, options) }),
      async reset(task) {
        const { world = HOME, chain } = task.data as Origin;
        const session = new SearchSession(task, await indexes(world), PROMPTS);
        if (!chain) return session;
        const actions = demonstration(worlds(world), chain, isProposerData(task.data));
        return Object.assign(session, { expert: async () => actions.shift()! });
      },
    };
  },
});
