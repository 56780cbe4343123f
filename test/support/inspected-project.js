import { sep } from 'node:path';
import { definePlugin } from 'recipe-rl';
import { openSubject } from '#core/recipe/inspect/subject.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from './config-files.js';
import { counterPlugins } from './counter-recipe.js';

/** Four lines, so a test's own keys start at line 5. */
export const HEAD = "recipe: 1\nenv: counter\nagent: words\npolicy: {model_name: 'bundled:tiny-llama'}\n";

export function toyPlugin(slot, name, more = {}) {
  return definePlugin({ slot, name, schema: { type: 'object', additionalProperties: false }, create: () => ({}), ...more });
}

/** A project of `files`. `local` takes the project's folder out of a text, and makes each run of spaces within a line two. */
export function inspectedProject(t, files, own = []) {
  const cwd = writeFolder(t, { 'package.json': '{}', ...files });
  const options = { plugins: [...builtins, ...counterPlugins(), ...own], cwd };
  return {
    cwd,
    options,
    open: (ref, ...overrides) => openSubject(ref, overrides, options),
    local: (text) => text.replaceAll(cwd + sep, '').replace(/(?<=\S) {3,}/g, '  '),
  };
}
