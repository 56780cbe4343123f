import { type Listing, listProject } from '../core/recipe/list.js';
import { builtins } from '../plugins/index.js';

function table(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const clean = (cell: string): string => cell.replace(/[\s\p{Cc}]+/gu, ' ');
  return rows.map((row) => `  ${row.map((cell, column) => clean(cell).padEnd(widths[column]!)).join('  ')}`.trimEnd()).join('\n');
}

function listingText({ recipes, plugins }: Listing): string {
  const recipeRows = recipes.map(({ name, title, scales }) => [name, `${title}${scales.length > 0 ? ` (scale=${scales.join('|')})` : ''}`]);
  const pluginRows = plugins.map(({ slot, name, description }, i) => [plugins[i - 1]?.slot === slot ? '' : slot, name, description]);
  return `Recipes\n${table(recipeRows)}\n\nPlugins\n${table(pluginRows)}`;
}

export default async function list(_args: string[], flags: { readonly json?: boolean }): Promise<void> {
  const listing = await listProject(process.cwd(), builtins);
  console.log(flags.json ? JSON.stringify(listing) : listingText(listing));
}
