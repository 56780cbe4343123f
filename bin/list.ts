import { table } from '../core/base/format.js';
import { listProject, type Listing } from '../core/recipe/list.js';
import { builtins } from '../plugins/index.js';

function listingText({ recipes, plugins }: Listing): string {
  const recipeRows = recipes.map(({ name, title, scales }) => [name, `${title}${scales.length > 0 ? ` (scale=${scales.join('|')})` : ''}`]);
  const pluginRows = plugins.map(({ slot, name, description }, i) => [plugins[i - 1]?.slot === slot ? '' : slot, name, description]);
  const aligned = (rows: string[][]): string => table(rows.map((row) => row.map((cell) => cell.replace(/[\s\p{Cc}]+/gu, ' '))), '  ');
  return `Recipes\n${aligned(recipeRows)}\n\nPlugins\n${aligned(pluginRows)}`;
}

export default async function list(_args: string[], flags: { readonly json?: boolean }): Promise<void> {
  const listing = await listProject(process.cwd(), builtins);
  console.log(flags.json ? JSON.stringify(listing) : listingText(listing));
}
