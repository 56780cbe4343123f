// Each row plants one line in a file, and says what the linter must object to.
import { ESLint } from 'eslint';
import t from 'tap';
import { root } from '../../scripts/programs.js';

const eslint = new ESLint({ cwd: root });
const RANKS = ['base', 'config', 'tensor', 'model', 'plugin', 'train', 'recipe', 'run'];
const [PRIVATE, OTHER_PLUGIN, CYCLE] = [/imports only what the package exports/, /only through the graph/, /import each other/];

const ranks = RANKS.slice(1).flatMap((higher, index) => [
  [`core/${RANKS[index]}/x.ts`, `import '../${higher}/y.js';`, RegExp(`^core/${RANKS[index]} imports only`)],
  [`core/${higher}/x.ts`, `import '../${RANKS[index]}/y.js'; import './deep/y.js';`],
]);

for (const [filePath, code, expected] of [
  ...ranks,
  ['core/base/x.ts', "export type { A } from '#core/run/y.js';", /^core\/base imports only base:/],
  ['core/model/deep/x.ts', "await import('../../train/y.js');", /imports only base, config, tensor, model:/],
  ['core/queue/x.ts', "import '../base/errors.js';", /belongs in one of its folders/],
  ['core/run/x.ts', "import '../../plugins/kl/k3.js';", /neither a plugin/],
  ['core/run/x.ts', "export type A = import('#plugins/index.js').A;", /neither a plugin/],
  ['core/run/x.ts', "import 'recipe-rl/experimental';", /nor an entry point/],
  ['core/run/x.ts', "export * from '../../bin/run.js';", /Nothing imports the command/],
  ['core/run/x.ts', "import '../../scripts/programs.js';", /neither tests nor scripts/],

  // The other half of each cycle is the real file.
  ['core/plugin/domain.ts', "import './slots.js';", /core\/plugin\/domain → core\/plugin\/slots → core\/plugin\/domain/],
  ['core/plugin/domain.ts', "export type { Graph } from './graph.js';", CYCLE],
  ['plugins/shared/service.ts', "import 'recipe-rl/env';", CYCLE],
  ['index.ts', "await import('./plugins/index.js');"],

  ['plugins/kl/x.ts', "import '../../core/base/errors.js';", PRIVATE],
  ['plugins/kl/x.ts', "export type { Task } from '#core/plugin/domain.js';", PRIVATE],
  ['plugins/shared/x.ts', "await import('../../core/run/run.js');", PRIVATE],
  ['plugins/kl/x.ts', "import '../../experimental.js';", PRIVATE],
  ['plugins/kl/x.ts', "import '../../schemas/options.js';", PRIVATE],
  ['plugins/kl/x.ts', "import 'recipe-rl/dist/core/run/run.js';", /does not export/],
  ['plugins/kl/x.ts', "import './k3.js';", OTHER_PLUGIN],
  ['plugins/kl/x.ts', "import 'recipe-rl/plugins/env/shared/y.js';", OTHER_PLUGIN],
  ['plugins/agent/x/y.ts', "import 'recipe-rl/plugins/env/pocket/view.js';", OTHER_PLUGIN],
  ['plugins/env/x/index.ts', "import '../shared/y.js';", /as recipe-rl\/plugins\/env\/shared\/y.js/],
  ['plugins/env/x/index.ts', "import 'recipe-rl/plugins/env/x/y.js';", /by its relative path/],
  ['plugins/env/x/index.ts', "import './deep/y.js'; import 'recipe-rl'; import 'recipe-rl/env'; import 'recipe-rl/experimental';"],
  ['plugins/env/x/index.ts', "import 'recipe-rl/plugins/shared/y.js'; import 'recipe-rl/plugins/env/shared/y.js';"],
  ['plugins/env/index.ts', "import './pocket/index.js';"],

  ['bin/x.ts', "import '../plugins/kl/k3.js';", /through plugins\/index/],
  ['experimental.ts', "import './plugins/shared/y.js';", /through plugins\/index/],
  ['bin/x.ts', "import '../plugins/index.js'; import '../core/base/errors.js';"],
  ['core/base/x.ts', 'export function f() { return 1; }', /Missing return type/],
  ['test/x.test.js', 'missing();', /'missing' is not defined/],
]) {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  t.matchOnly(messages.map(({ message }) => message), expected ? [expected] : [], `${filePath}: ${code}`);
}
