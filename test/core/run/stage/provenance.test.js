import { join, relative } from 'node:path';
import t from 'tap';
import { importsOf } from '#core/run/stage/provenance.js';

t.test("imports are followed through the user's own files, in JavaScript and in Python", async (t) => {
  const dir = t.testdir({
    'a.mjs': "import x from 'lodash';\nimport { b } from './lib/b.mjs';\nawait import('./table.json');",
    lib: { 'b.mjs': "export * from '../a.mjs';\nconst c = require('./c');", 'c.js': '' },
    'table.json': '{}',
    'env.py': 'import os, rules\nfrom judge import (\n  marks,\n)',
    'rules.py': '',
    judge: { '__init__.py': '', 'marks.py': 'from .scale import top', 'scale.py': '', 'unused.py': '' },
  });
  const found = (file) => importsOf(join(dir, file)).map((path) => relative(dir, path).replaceAll('\\', '/')).sort();
  t.same(found('a.mjs'), ['lib/b.mjs', 'lib/c.js', 'table.json']);
  t.same(found('env.py'), ['judge/__init__.py', 'judge/marks.py', 'judge/scale.py', 'rules.py']);
});
