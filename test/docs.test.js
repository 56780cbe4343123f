// Every relative link in the Markdown files, and every page of the manual that the source names, leads somewhere.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';

const FOLDERS = ['bench', 'bin', 'core', 'docs', 'models', 'plugins', 'python', 'recipes', 'schemas', 'scripts', 'test'];
const below = (folder) => readdirSync(join(packageRoot, folder), { recursive: true }).map((name) => join(folder, name));
const files = [...readdirSync(packageRoot), ...FOLDERS.flatMap(below)]
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => !file.includes('/format-1/'));
const pages = files.filter((file) => file.endsWith('.md'));

const read = (file) => readFileSync(join(packageRoot, file), 'utf8');
const withoutCodeBlocks = (text) => text.replace(/^ *```.*?^ *```/gms, '');

/** As GitHub makes them: a heading that repeats gets -1, -2 and so on. */
function anchorsOf(text) {
  const counts = new Map();
  return [...withoutCodeBlocks(text).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => {
    const slug = heading.toLowerCase().replace(/\]\(.*?\)|[^\p{L}\p{N}_ -]/gu, '').replaceAll(' ', '-');
    const earlier = counts.get(slug) ?? 0;
    counts.set(slug, earlier + 1);
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

/** A page's relative links, as paths from the package's root. */
function linksOf(page, text = read(page)) {
  const prose = withoutCodeBlocks(text).replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) =>
    link.startsWith('#') ? page + link : posix.join(posix.dirname(page), link),
  );
}

function resolves(target) {
  const [file, anchor] = target.split('#');
  return existsSync(join(packageRoot, file)) && (!anchor || anchorsOf(read(file)).includes(anchor));
}

const found = (pattern) => (file) => read(file).match(pattern) ?? [];
const faults = (among, targetsOf, isFine = resolves) =>
  among.flatMap((file) => targetsOf(file).flatMap((target) => (isFine(target) ? [] : [`${file}: ${target}`])));

const planted = linksOf('docs/stability.md', '[a](../README.md) [b](#nowhere) [c](../gone.txt) [d](https://example.com) `[e](f)`');
t.strictSame(planted.map(resolves), [true, false, false], 'a missing anchor or file is noticed');
t.strictSame(anchorsOf('# `env=a_b`, C++\n```\n# no\n```\n## A\n## A\n'), ['enva_b-c', 'a', 'a-1']);

t.strictSame(faults(pages, linksOf), [], 'links and anchors');

const texts = files.filter((file) => /\.(md|ts|js|py|json|yaml)$/.test(file) && !/\/golden\/|^models\/.*json$/.test(file));
t.strictSame(faults(texts, found(/(?<![\w/])docs\/[\w/-]+\.(md|png)(#[\w-]+)?/g)), [], 'pages that the source names');

const current = pages.filter((page) => page !== 'CHANGELOG.md');
const named = found(/(?<![\w/-])(core|test|bench|scripts)\/[\w./-]+\.(ts|js|py|json|txt)\b/g);
t.strictSame(faults(current, named), [], 'files that the pages name');

const guides = pages.filter((page) => /^docs\/(start|guides|environments|scaling)\//.test(page));
t.strictSame(faults(guides, linksOf, (target) => !/^(core|plugins|bin)\//.test(target)), [], 'no guide links to a source file');
