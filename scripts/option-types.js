// The text of schemas/options.ts: the types of all config options. Each type is named by its schema's title.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from 'json-schema-to-typescript';

/** Plugins see their options after defaults are filled in, so an option with a default is never absent. */
function requireDefaults(node) {
  if (node === null || typeof node !== 'object') return;
  Object.values(node).forEach(requireDefaults);
  if (node.type !== 'object' || !node.properties) return;
  const filled = Object.keys(node.properties).filter((key) => 'default' in node.properties[key]);
  node.required = [...new Set([...(node.required ?? []), ...filled])];
}

export async function optionTypes(folder) {
  const files = readdirSync(folder, { recursive: true })
    .map((file) => file.replaceAll('\\', '/'))
    .filter((file) => file.endsWith('.schema.json') && file !== 'recipe.schema.json')
    .sort();
  let text = '// Generated from the schemas by `npm run generate`. Do not edit.\n';
  for (const file of files) {
    const schema = JSON.parse(readFileSync(join(folder, file), 'utf8'));
    requireDefaults(schema);
    text += `\n${await compile(schema, schema.title, { bannerComment: '', style: { singleQuote: true } })}`;
  }
  return text;
}
