// The `nemo-rl` dialect's `defaults`, which names parent files. Each parent is composed on its own before it is merged.
import { dirname, resolve } from 'node:path';
import { refuseMalformed } from './interpolation.js';
import { merge, type MergeOptions } from './merge.js';
import { childOf, emptyMap, isList, isMap, withChild, type MapNode } from './node.js';
import { displayPath, fail } from './problem.js';
import { truthy, valueOf } from './python.js';
import { checkInclusion, isFile, type ConfigFile, type Source } from './source.js';

/** A top-level section marked `_override_: true` drops what it inherited, and loses the mark. */
function mergeSections(base: MapNode, layer: MapNode, options: MergeOptions): MapNode {
  for (const [key, section] of layer.value) {
    const mark = childOf(section, '_override_');
    if (!isMap(section) || !mark || !truthy(valueOf(mark))) continue;
    base = withChild(base, key, undefined);
    layer = withChild(layer, key, withChild(section, '_override_', undefined));
  }
  return merge(base, layer, options);
}

export function inherit(primary: ConfigFile, source: Source, options: MergeOptions): MapNode {
  let files = 0;
  const load = (file: ConfigFile, trail: readonly string[]): MapNode => {
    const { root } = file;
    if (!isMap(root)) fail(root.origin, 'a config must be a map, not a list');
    file.warnings.forEach(options.environment.warn);
    refuseMalformed([root]);
    const defaults = childOf(root, 'defaults');
    if (!defaults) return root;
    let inherited = emptyMap(root.origin);
    for (const { value, origin } of isList(defaults) ? defaults.value : [defaults]) {
      if (typeof value !== 'string') fail(origin, 'in the nemo-rl dialect, defaults is a path or a list of paths');
      const path = resolve(dirname(file.path), value);
      if (!isFile(path))
        fail(
          origin,
          `defaults names ${value}, but there is no file ${displayPath(path)}`,
          'give the path from this file, with its extension',
        );
      checkInclusion(path, trail, ++files, origin);
      inherited = mergeSections(inherited, load(source.read(path), [...trail, path]), options);
    }
    return mergeSections(inherited, withChild(root, 'defaults', undefined), options);
  };
  return load(primary, [primary.path]);
}
