// A small bundled phone that stands in for MobileGym. Its state is plain data (phone.ts), laid out as tiles of HTML (view.ts) that
// Chromium draws (painter.ts). A task is a start state (scene.ts) and goals (goals.ts). The rest is loaded only when the env is used.
import { definePlugin } from 'recipe-rl';
import type { PocketOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/pocket.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'env',
  name: 'pocket',
  schema,
  check({ switch_app, gestures }: PocketOptions, { key, error }) {
    if (!switch_app || gestures) return;
    error([`${key}.switch_app`, `${key}.gestures`], `${key}.switch_app needs the home gesture`, `set ${key}.gestures=true`);
  },
  async create(options: PocketOptions) {
    const [{ disturbancesOf }, { Painter }, { sessionOpener }, { taskSplits }, { view }] = await Promise.all([
      import('./disturbances.js'),
      import('./painter.js'),
      import('./session.js'),
      import('./tasks.js'),
      import('./view.js'),
    ]);
    const painter = new Painter();
    return {
      observes: ['screenshot'] as const,
      actions: ['tap', 'swipe', 'type', 'back', 'home', 'wait'] as const,
      disturbances: disturbancesOf(options),
      // A session is a few kilobytes of JSON and holds no page.
      maxParallel: 1024,
      waits: false,
      tasks: async () => taskSplits(options),
      aliases: ({ id }) => [`pocket ${id}`],
      reset: sessionOpener((phone) => painter.paint(view(phone))),
      start: () => painter.start(),
      dispose: () => painter.dispose(),
    };
  },
});
