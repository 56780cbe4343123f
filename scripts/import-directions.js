// An ESLint rule: who may import whom. It holds core's ranks, keeps plugins to what the package exports, and refuses cycles.
// It resolves each path, so `../`, `#core/`, the package's own name, `import type` and `import()` all count alike.
import { readFileSync, statSync } from 'node:fs';
import { join, posix, relative } from 'node:path';
import ts from 'typescript';
import { root } from './programs.js';

/** Each folder of core imports only itself and those before it. */
const RANKS = ['base', 'config', 'tensor', 'model', 'plugin', 'train', 'recipe', 'run'];
const { name: PACKAGE, exports: EXPORTS } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** What package.json gives for `recipe-rl/…`. */
function exported(specifier) {
  const subpath = `.${specifier.slice(PACKAGE.length)}`;
  const patterns = Object.keys(EXPORTS).map((key) => [key, ...key.split('*')]);
  const [key, start, end] = patterns.find(([, start, end]) => end && subpath.startsWith(start) && subpath.endsWith(end)) ?? [];
  return (EXPORTS[subpath] ?? EXPORTS[key]?.replace('*', subpath.slice(start.length, -end.length)))?.replace('./dist/', '');
}

const isByName = (specifier) => specifier.split('/')[0] === PACKAGE;

/** Paths are relative to the repository and have no extension. Undefined for another package. */
function targetOf(specifier, from) {
  const byPath = specifier.startsWith('.') ? posix.join(from, '..', specifier) : /^#(.*)/.exec(specifier)?.[1];
  const path = isByName(specifier) ? exported(specifier) : byPath;
  return path && posix.normalize(path).replace(/\.[jt]s$/, '');
}

function fromCore(from, to) {
  const [rank, other] = [from, to].map((path) => RANKS.indexOf(path.split('/')[1]));
  if (rank < 0) return `A file of core belongs in one of its folders: ${RANKS.join(', ')}.`;
  if (to.startsWith('schemas/')) return undefined;
  if (!to.startsWith('core/')) return 'core imports neither a plugin nor an entry point: it gets plugins from its caller.';
  if (other >= 0 && other <= rank) return undefined;
  return `core/${RANKS[rank]} imports only ${RANKS.slice(0, rank + 1).join(', ')}: move the declaration down, or this code up.`;
}

/** `plugins/env/pocket/apps` and `plugins/kl/k3` belong to `env/pocket` and `kl/k3`, and `plugins/shared/data/csv` to `shared`. */
function ownerOf(path) {
  return path.split('/').slice(1, path.startsWith('plugins/shared/') ? 2 : 3).join('/');
}

/** A plugin's folder must still work once it is copied into another project. */
function fromPlugin(from, to, specifier) {
  const slot = from.split('/')[1];
  const isListed = from === 'plugins/index' || (from === `plugins/${slot}/index` && to.startsWith(`plugins/${slot}/`));
  if (to.startsWith('plugins/') && (isListed || ownerOf(from) === ownerOf(to))) {
    return specifier.startsWith('.') ? undefined : "Import a file of the plugin's own folder by its relative path.";
  }
  if (to.startsWith('plugins/') && !['shared', `${slot}/shared`].includes(ownerOf(to))) {
    return 'A plugin reaches another only through the graph: list its slot in `needs`, or move the code to a shared folder.';
  }
  if (isByName(specifier)) return undefined;
  if (to.startsWith('plugins/')) return `Import a shared file as ${PACKAGE}/${to}.js.`;
  return `A plugin imports only what the package exports: ${PACKAGE}, or its /env, /experimental or /schemas.`;
}

function objection(from, specifier) {
  const to = targetOf(specifier, from);
  if (!to) return isByName(specifier) ? `package.json does not export ${specifier}.` : undefined;
  if (/^(test|scripts|bench)\//.test(to)) return 'The product imports neither tests nor scripts.';
  if (to.startsWith('bin/') && !from.startsWith('bin/')) return 'Nothing imports the command.';
  if (from.startsWith('core/')) return fromCore(from, to);
  if (from.startsWith('plugins/')) return fromPlugin(from, to, specifier);
  const isAllowed = !to.startsWith('plugins/') || to === 'plugins/index' || (from === 'env' && ownerOf(to) === 'shared');
  return isAllowed ? undefined : 'Import plugins through plugins/index.';
}

/** `run` loads the built-in plugins when it is called, and they import the entry points. No other loop is let through. */
const isExempt = (from, to) => from === 'index' && to === 'plugins/index';

const known = new Map();

/** The files that one on disk imports. An import that is refused for another reason is left out, so that it is reported once. */
function importsOf(from) {
  const file = join(root, `${from}.ts`);
  const changed = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  if (changed === undefined) return [];
  if (known.get(from)?.changed !== changed) {
    const specifiers = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
    const targets = specifiers.filter((each) => !objection(from, each)).map((each) => targetOf(each, from));
    known.set(from, { changed, targets: targets.filter((to) => to && !isExempt(from, to)) });
  }
  return known.get(from).targets;
}

/** The shortest chain of imports from `to` back to `from`. `cleared` holds the files from which none leads there, and grows. */
function cycleOf(from, to, cleared) {
  const chains = new Map([[to, [from, to]]]);
  for (const [file, chain] of chains) {
    if (file === from) return `These files import each other: ${chain.join(' → ')}. Move what they share to a file below them.`;
    for (const next of cleared.has(file) ? [] : importsOf(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  for (const file of chains.keys()) cleared.add(file);
  return undefined;
}

export default {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const from = relative(root, context.filename).replaceAll('\\', '/').replace(/\.ts$/, '');
    const cleared = new Set();
    const check = ({ source }) => {
      if (typeof source?.value !== 'string') return;
      const to = targetOf(source.value, from);
      const message = objection(from, source.value) ?? (to && !isExempt(from, to) && cycleOf(from, to, cleared));
      if (message) context.report({ node: source, message });
    };
    return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration, TSImportType': check };
  },
};
