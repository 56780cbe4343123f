import { ESLint } from 'eslint';
import t from 'tap';
import { root } from '../../scripts/programs.js';

const eslint = new ESLint({ cwd: root });
const DIRECTION = ['recipe/import-directions'];

for (const [filePath, code, expected] of [
  ['core/train/x.ts', "import '../../plugins/kl/k3.js';", DIRECTION],
  ['core/train/x.ts', "await import('#plugins/index.js');", DIRECTION],
  ['core/x.ts', "export * from '../bin/run.js';", DIRECTION],
  ['core/x.ts', "export { a } from '../index.js';", DIRECTION],
  ['core/x.ts', "export type A = import('../plugins/kl/k3.js').A;", DIRECTION],
  ['core/config/x.ts', "import '../train/types.js';", DIRECTION],
  ['core/config/x.ts', "import '../base/errors.js'; import './y.js';", []],
  ['plugins/kl/x.ts', "import './k3.js';", DIRECTION],
  ['plugins/kl/x.ts', "import './index.js';", DIRECTION],
  ['plugins/agent/x/y.ts', "import '../../env/pocket/state.js';", DIRECTION],
  ['plugins/env/x/index.ts', "import '../pocket/index.js';", DIRECTION],
  ['plugins/env/x/index.ts', "import './deep/y.js'; import '../../../core/errors.js';", []],
  ['plugins/env/index.ts', "import './pocket/index.js';", []],
  ['bin/x.ts', "import '../plugins/kl/k3.js';", DIRECTION],
  ['bin/x.ts', "import '../plugins/index.js'; import '../core/errors.js';", []],
  ['core/x.ts', 'export function f() { return 1; }', ['@typescript-eslint/explicit-function-return-type']],
  ['test/x.test.js', 'missing();', ['no-undef']],
]) {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  t.strictSame(messages.map(({ ruleId }) => ruleId), expected, `${filePath}: ${code}`);
}
