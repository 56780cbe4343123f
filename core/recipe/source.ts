// A recipe's files: its own folder, backed by the folders of the recipes that it extends, so that their groups are its own.
// `${recipe.dir:}` and `${recipe.text:}` are answered here.
import { basename, dirname, resolve } from 'node:path';
import { entriesOf } from '../config/defaults-list.js';
import type { Origin } from '../config/node.js';
import { fail } from '../config/problem.js';
import { readText } from '../config/read-text.js';
import { Source, type ConfigFile } from '../config/source.js';
import { suggestion } from '../config/suggest.js';
import { isRecipe, recipeAt, recipeNames, recipesNamed } from './find.js';

export class RecipeSource extends Source {
  readonly primary: ConfigFile;
  /** The primary file, then the recipes that it extends, nearest first. */
  readonly family: readonly ConfigFile[];
  private readonly scales = new Map<string, ConfigFile>();

  constructor(
    file: string,
    private readonly recipeFolders: readonly string[],
  ) {
    const folders: string[] = [];
    super(folders);
    this.primary = this.read(file);
    const family = new Set([this.primary]);
    for (const member of family) {
      if (!folders.includes(dirname(member.path))) folders.push(dirname(member.path));
      for (const { kind, group, selection } of entriesOf(member).toReversed()) {
        const base = kind === 'config' && this.base([group, selection].filter(Boolean).join('/'), member);
        if (base) family.add(base);
      }
    }
    this.family = [...family];
  }

  override base(name: string, from: ConfigFile): ConfigFile | undefined {
    const beside = recipeAt(resolve(dirname(from.path), name));
    const path = [beside, ...recipesNamed(name, this.recipeFolders)].find(
      (candidate) => candidate !== undefined && candidate !== from.path,
    );
    const file = path === undefined ? undefined : this.read(path);
    return file && isRecipe(file) ? file : undefined;
  }

  /** False for a recipe that only lies beside another's `scale` folder. */
  get choosesScale(): boolean {
    return this.family.some((member) => entriesOf(member).some(({ kind, group }) => kind !== 'config' && /^\/?scale$/.test(group)));
  }

  override baseNames(): readonly string[] {
    return recipeNames(this.recipeFolders);
  }

  /** `/<recipe>/scale/smoke` reaches a file that one of the same name hides. A scale file merges at the root, header or not. */
  override find(name: string): ConfigFile | undefined {
    const file = super.find(name) ?? this.inNamedRecipe(name);
    if (!file || basename(dirname(file.path)) !== 'scale' || file.package !== undefined) return file;
    if (!this.scales.has(file.path)) this.scales.set(file.path, { ...file, package: '_global_' });
    return this.scales.get(file.path);
  }

  /** A folder such as `env/` or `model/` may hold anything, and must not capture the slot of its name. */
  override hasGroup(group: string): boolean {
    return super.hasGroup(group) && this.options(group).length > 0;
  }

  /** For `${recipe.dir:}`: the folder of the named recipe, or of the one whose file holds the interpolation. */
  folderOf(name: string | undefined, origin: Origin): string {
    if (name !== undefined) {
      const [file] = recipesNamed(name, this.recipeFolders);
      return file ? dirname(file) : fail(origin, `${name} is not a known recipe`, suggestion(name, this.baseNames(), 'recipes'));
    }
    if (origin.kind !== 'file') return this.folders[0]!;
    let folder = dirname(origin.file);
    while (!this.folders.includes(folder) && dirname(folder) !== folder) folder = dirname(folder);
    return this.folders.includes(folder) ? folder : dirname(origin.file);
  }

  private inNamedRecipe(name: string): ConfigFile | undefined {
    const [recipe, ...rest] = name.split('/');
    const files = rest.length === 0 ? [] : recipesNamed(recipe!, this.recipeFolders);
    const path = files.map((file) => recipeAt(resolve(dirname(file), ...rest))).find(Boolean);
    return path === undefined ? undefined : this.read(path);
  }
}

/** `${recipe.text:path}`: a file's text, without the line break that editors put at its end. */
export function textOfFile(args: readonly unknown[]): string {
  const [path] = args;
  if (args.length !== 1 || typeof path !== 'string') throw new Error('it takes one path; put a path that holds a comma in quotes');
  const text = readText(path).replace(/\n$/, '');
  if (text.trim() === '') throw new Error(`${path} is empty`);
  return text;
}
