// What programs and stored runs rely on, a line each. `node scripts/surface.js` adds today's lines to the record, and removes none.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CONFIG_SCHEMA, dereference } from '#core/recipe/catalog.js';
import { DEFAULT_GUARDS } from '#core/recipe/fill-defaults.js';
import { recipeNames } from '#core/recipe/find.js';
import { Tensor } from '#core/tensor/tensor.js';
import { builtins } from '#plugins/index.js';
import { program } from '../dist/bin/program.js';
import { root } from './programs.js';

const RECORD = join(root, 'test/public.txt');

/** Their names are not promised, only that they can be imported. */
const MAY_CHANGE = /experimental|schemas|\*/;

/** From the declarations, which have the types too. */
function exportLines() {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  return Object.entries(exports).flatMap(([path, file]) => {
    if (MAY_CHANGE.test(path)) return `entry point ${name}${path.slice(1)}`;
    const text = readFileSync(join(root, file.replace(/\.js$/, '.d.ts')), 'utf8');
    const found = [...text.matchAll(/^export (?:(?:type )?\{(.*?),? \}|(?:declare )?\w+ (\w+))/gm)];
    const names = found.flatMap(([, list, one]) => one ?? list.split(',').map((each) => each.trim().split(' ').at(-1)));
    return names.map((each) => `export ${name}${path.slice(1)} ${each}`);
  });
}

function choiceLines(name, choices = [], standard = undefined) {
  const given = standard === undefined ? name : `${name} = ${JSON.stringify(standard)}`;
  return [given, ...choices.map((choice) => `${name} takes ${JSON.stringify(choice)}`)];
}

function commandLines(command) {
  const verb = `recipe ${command.name()}`;
  const options = command.options.filter(({ hidden }) => !hidden);
  return [
    verb,
    ...command.registeredArguments.flatMap(({ argChoices, variadic }, index) => {
      return choiceLines(`${verb} argument ${index + 1}${variadic ? ' and more' : ''}`, argChoices);
    }),
    ...options.flatMap(({ long, short, argChoices, defaultValue }) => [
      ...choiceLines(`${verb} ${long}`, argChoices, defaultValue),
      ...(short ? [`${verb} ${short} is ${long}`] : []),
    ]),
  ];
}

function keyLines(prefix, schema, top = schema) {
  return Object.entries(schema.properties ?? {}).flatMap(([name, property]) => {
    const inner = dereference(property, top);
    const choices = [inner, inner.items, ...(inner.anyOf ?? inner.oneOf ?? [])].flatMap((part) => part?.enum ?? []);
    return [...choiceLines(prefix + name, choices, inner.default), ...keyLines(`${prefix}${name}.`, inner, top)];
  });
}

/** An adapter is stored without its base, so a bundled model cannot change under its name. */
function modelLine(name) {
  const hash = createHash('sha256');
  for (const file of readdirSync(join(root, 'models', name)).sort()) hash.update(readFileSync(join(root, 'models', name, file)));
  return `model bundled:${name} ${hash.digest('hex').slice(0, 12)}`;
}

export function surface() {
  return [
    ...exportLines(),
    ...Object.getOwnPropertyNames(Tensor.prototype).flatMap((name) => (name === 'constructor' ? [] : `method Tensor.${name}`)),
    ...program.commands.flatMap(commandLines),
    ...keyLines('key ', CONFIG_SCHEMA),
    ...builtins.flatMap(({ slot, name, schema }) => [`plugin ${slot}/${name}`, ...keyLines(`plugin ${slot}/${name} `, schema)]),
    ...[...DEFAULT_GUARDS.value.get('guard').value.keys()].map((name) => `standing guard ${name}`),
    ...recipeNames([join(root, 'recipes')]).map((name) => `shipped recipe ${name}`),
    ...readdirSync(join(root, 'models')).map(modelLine),
  ];
}

export function recorded() {
  return existsSync(RECORD) ? readFileSync(RECORD, 'utf8').trimEnd().split('\n') : [];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(RECORD, `${[...new Set([...recorded(), ...surface()])].sort().join('\n')}\n`);
}
