// An ESLint rule: who may import whom. It resolves each path, so that `../`, `#core/` and `import()` are all seen.
import { dirname, relative, resolve } from 'node:path';
import { root } from './programs.js';

/** `plugins/env/pocket/apps/notes.ts` and `plugins/kl/k3.ts` belong to `env/pocket` and `kl/k3`. */
function pluginOf(path) {
  return path.split('/').slice(1, 3).join('/');
}

/** Paths are relative to the repository and have no extension. */
function objection(from, to) {
  const [fromLayer, fromFolder] = from.split('/');
  const [toLayer, toFolder] = to.split('/');
  if (['test', 'scripts'].includes(toLayer)) return 'The product imports neither tests nor scripts.';
  if (toLayer === 'bin' && fromLayer !== 'bin') return 'Nothing imports the command.';
  if (to === 'index' && fromLayer !== 'bin') return 'The public entry point imports every plugin: import from core instead.';
  if (fromLayer === 'core' && fromFolder === 'config' && toFolder !== 'config' && to !== 'core/base/errors') {
    return 'core/config knows nothing of RL: it imports only itself and core/errors.';
  }
  if (toLayer !== 'plugins') return undefined;
  if (fromLayer === 'core') return 'core imports no plugin: it gets them from its caller.';
  if (fromLayer !== 'plugins') return to === 'plugins/index' ? undefined : 'Import plugins through plugins/index.';
  const isTheirIndex = from === 'plugins/index' || from === `plugins/${toFolder}/index`;
  if (isTheirIndex || pluginOf(from) === pluginOf(to)) return undefined;
  return 'A plugin reaches another only through the graph: list its slot in `needs`, or move shared code to core.';
}

function inRepository(path) {
  return relative(root, path).replaceAll('\\', '/').replace(/\.[jt]s$/, '');
}

function target(specifier, file) {
  if (specifier.startsWith('.')) return inRepository(resolve(dirname(file), specifier));
  if (specifier.startsWith('#')) return inRepository(resolve(root, specifier.slice(1)));
  return specifier === 'recipe-rl' ? 'index' : undefined;
}

export default {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const check = ({ source }) => {
      const to = typeof source?.value === 'string' ? target(source.value, context.filename) : undefined;
      const message = to && objection(inRepository(context.filename), to);
      if (message) context.report({ node: source, message });
    };
    return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration, TSImportType': check };
  },
};
