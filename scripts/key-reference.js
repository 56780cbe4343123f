// The text of docs/reference/keys.md: every key of a recipe, and every option of every built-in plugin.

const INTRODUCTION = `<!-- Generated from the schemas by \`npm run generate\`. Do not edit. -->

# Keys

Every key of a recipe, then each slot with its plugins and their options. [Recipes](../guides/recipes.md) has the defaults list,
overrides and interpolation.`;

const TYPE_NAMES = { object: 'map', array: 'list', string: 'text' };
const BOUNDS = { minimum: '≥', exclusiveMinimum: '>', maximum: '≤', exclusiveMaximum: '<' };

function code(value) {
  const isPlain = typeof value === 'string' && /^[\w.:/-]+$/.test(value);
  return `\`${isPlain ? value : JSON.stringify(value)}\``;
}

function typeText(schema) {
  if ('const' in schema) return code(schema.const);
  if (schema.enum) return schema.enum.map(code).join(', ');
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (alternatives) return alternatives.map(typeText).join(' or ');
  const bounds = Object.keys(BOUNDS).flatMap((keyword) => (keyword in schema ? `${BOUNDS[keyword]} ${schema[keyword]}` : []));
  if (schema.not?.const !== undefined) bounds.push(`≠ ${schema.not.const}`);
  const count = schema.maxItems !== undefined && schema.minItems === schema.maxItems ? `${schema.maxItems} × ` : '';
  const one = (type) => {
    if (type === 'array' && schema.items) return `list of ${count}${typeText(schema.items)}`;
    if (type === 'object' && schema.additionalProperties?.type) return `map of ${typeText(schema.additionalProperties)}`;
    return ['integer', 'number'].includes(type) ? `${type} ${bounds.join(', ')}`.trim() : (TYPE_NAMES[type] ?? type);
  };
  return [schema.type ?? 'any'].flat().map(one).join(' or ');
}

/** A map with fixed keys has a row for each of them, and none of its own. */
function rowsOf({ properties = {}, required = [] }, prefix) {
  return Object.entries(properties).flatMap(([name, schema]) => {
    const key = `${prefix}${name}`;
    if (schema.properties) return rowsOf(schema, `${key}.`);
    const absent = required.includes(name) ? 'required' : '';
    const row = [`\`${key}\``, typeText(schema), 'default' in schema ? code(schema.default) : absent, schema.description ?? ''];
    return [row, ...rowsOf(schema.additionalProperties ?? {}, `${key}.<name>.`)];
  });
}

function table(schema, prefix) {
  const rows = rowsOf(schema, prefix);
  if (rows.length === 0) return [];
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
  return [[['key', 'type', 'default', 'meaning'], Array(4).fill('---'), ...rows].map(line).join('\n')];
}

/** `slots` maps each slot's name to `{plugins, holdsSeveral}`. */
export function keyReference(config, slots) {
  const fixed = Object.entries(config.properties).filter(([key]) => !slots.has(key));
  const loose = Object.fromEntries(fixed.filter(([, schema]) => !schema.properties));
  const blocks = [INTRODUCTION, '## Top level', ...table({ ...config, properties: loose }, '')];
  for (const [key, schema] of fixed.filter(([key]) => !(key in loose))) {
    blocks.push(`## \`${key}\``, schema.description, ...table(schema, `${key}.`));
  }
  for (const [slot, { plugins, holdsSeveral }] of slots) {
    const { description, default: given } = config.properties[slot];
    const absent = holdsSeveral ? 'Holds several plugins, by default none.' : 'Required.';
    blocks.push(`## \`${slot}\``, `${description} ${given?.plugin ? `Default: ${code(given.plugin)}.` : absent}`);
    for (const { name, schema } of plugins) {
      blocks.push(`### \`${slot}: ${name}\``, schema.description, ...table(schema, holdsSeveral ? `${slot}.${name}.` : `${slot}.`));
    }
  }
  return `${blocks.join('\n\n')}\n`;
}
