// `recipe list`: the recipes and plugins that a project can name.
import { nodeAt } from '../config/node.js';
import { collecting, problemText, type Problem } from '../config/problem.js';
import type { Plugin } from '../plugin/define.js';
import { Catalog, SLOT_NAMES } from './catalog.js';
import { isRecipe, recipeNames, recipesNamed } from './find.js';
import { openProject } from './project.js';
import { RecipeSource } from './source.js';

export interface Listing {
  readonly recipes: readonly { readonly name: string; readonly file: string; readonly title: string; readonly scales: readonly string[] }[];
  readonly plugins: readonly { readonly slot: string; readonly name: string; readonly description: string }[];
}

/** A recipe that does not parse is listed with its error, so that it does not hide the others. */
function describe(name: string, folders: readonly string[]): Listing['recipes'] {
  const file = recipesNamed(name, folders)[0]!;
  const problems: Problem[] = [];
  const source = collecting(problems, () => new RecipeSource(file, folders));
  if (!source) return [{ name, file, title: `cannot be read: ${problemText(problems[0]!)}`, scales: [] }];
  if (!isRecipe(source.primary)) return [];
  const title = nodeAt(source.primary.root, ['paper', 'title'])?.value;
  return [{ name, file, title: typeof title === 'string' ? title : '', scales: source.options('scale') }];
}

/** The recipes and plugins that can be named from `cwd`. */
export async function listProject(cwd: string, builtins: readonly Plugin[]): Promise<Listing> {
  const { recipeFolders, plugins } = await openProject(cwd, builtins);
  const catalog = new Catalog(plugins);
  return {
    recipes: recipeNames(recipeFolders).flatMap((name) => describe(name, recipeFolders)),
    plugins: SLOT_NAMES.flatMap((slot) => {
      return catalog.of(slot).map(({ name, schema }) => ({ slot, name, description: schema.description ?? '' }));
    }),
  };
}
