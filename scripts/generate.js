// Writes schemas/options.ts, the types of all config options, from the schemas. Each type is named by its schema's title.
// With --check it writes nothing, and fails if the file is stale.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { compile } from 'json-schema-to-typescript';

const root = new URL('../schemas/', import.meta.url);
const files = readdirSync(root, { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => file.endsWith('.schema.json') && file !== 'recipe.schema.json')
  .sort();

/** Plugins see their options after defaults are filled in, so an option with a default is never absent. */
function requireDefaults(node) {
  if (node === null || typeof node !== 'object') return;
  Object.values(node).forEach(requireDefaults);
  if (node.type !== 'object' || !node.properties) return;
  const filled = Object.keys(node.properties).filter((key) => 'default' in node.properties[key]);
  node.required = [...new Set([...(node.required ?? []), ...filled])];
}

let text = '// Generated from the schemas by `npm run generate`. Do not edit.\n';
for (const file of files) {
  const schema = JSON.parse(readFileSync(new URL(file, root), 'utf8'));
  requireDefaults(schema);
  text += `\n${await compile(schema, schema.title, { bannerComment: '', style: { singleQuote: true } })}`;
}

const output = new URL('options.ts', root);
if (!process.argv.includes('--check')) {
  writeFileSync(output, text);
} else if (!existsSync(output) || readFileSync(output, 'utf8') !== text) {
  console.error('schemas/options.ts does not match the schemas. Run `npm run generate` and commit the result.');
  process.exitCode = 1;
}
