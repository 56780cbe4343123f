// Lets the checks go on in a config that has invalid values, so that one command reports all errors. Reading such a value throws, and the
// rule that read it is passed over.
import type { RecipeConfig } from '../../../schemas/options.js';
import { isMap, nodeAt, toPlain, withoutPath, type Node, type Path } from '../../config/node.js';
import { schemaAt, schemaOf, type Catalog } from '../catalog.js';
import type { Derivation } from '../composition.js';
import { fillDefaults } from '../fill-defaults.js';

/** Thrown on reading what cannot be known: a value that was refused, or a model that is not on this machine. */
export class NotKnown extends Error {}

/** Runs `work`, and gives undefined if it needs what is not known. */
export function ifKnown<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof NotKnown) return undefined;
    throw error;
  }
}

/** What falls with a refused value: the list that holds it, or the options of the plugin that it names. */
function invalidPart(tree: Node, path: Path): Path {
  const depth = path.findIndex((_, index) => !isMap(nodeAt(tree, path.slice(0, index))));
  if (depth >= 0) return path.slice(0, depth);
  return path.length > 1 && path.at(-1) === 'plugin' ? path.slice(0, -1) : path;
}

function withUnknown(tree: Node, invalid: readonly Path[]): RecipeConfig {
  const config = toPlain(tree);
  const get = (): never => {
    throw new NotKnown();
  };
  for (const path of invalid) {
    const holder = ifKnown(() => path.slice(0, -1).reduce((part, key) => (part as Record<string, unknown>)?.[String(key)], config));
    if (holder) Object.defineProperty(holder, String(path.at(-1)), { get, configurable: true, enumerable: true });
  }
  return config as RecipeConfig;
}

/** Reading an invalid value in `known` throws. In `mended` it has its default if there is one, so that plugins can still be created. */
export function aroundInvalid({ tree, faults }: Derivation, catalog: Catalog): { known: RecipeConfig; mended: RecipeConfig } {
  const refused = faults.map((path) => invalidPart(tree, path)).filter((path) => path.length > 0);
  const filled = fillDefaults(refused.reduce(withoutPath, tree), catalog);
  // A key that no schema knows is only left out.
  const schema = schemaOf(tree, catalog);
  const invalid = refused.filter((path) => schemaAt(schema, path));
  const unfilled = invalid.filter((path) => !nodeAt(filled, path));
  return { known: withUnknown(filled, invalid), mended: withUnknown(filled, unfilled) };
}
