// `recipe init`: the files of a new project, and how they are written without harm to what is there.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Plugin } from '../../plugin/define.js';
import { writeIfAbsent } from '../new-file.js';
import { settingsFileIn } from '../project.js';
import { editorSchemaText } from './schema.js';
import { WEB_APP, WEB_RECIPE, webTasks } from './web-example.js';

export const RECIPE_NAME = 'my-recipe';
export const SCHEMA_FILE = 'recipe.schema.json';
const SETTINGS_FILE = 'recipe.config.yaml';
export const PLUGIN_FILE = 'plugins/step_cost.mjs';

const CHECKED_FILES = ['recipes/**/*.yaml', 'recipes/**/*.yml', 'recipe.lock.yaml'];

const PLUGIN_SCHEMA = {
  description: 'Progress on the task, less a cost for each turn.',
  type: 'object',
  additionalProperties: false,
  properties: { cost: { description: 'What one turn takes off the reward.', type: 'number', minimum: 0, default: 0.01 } },
};

// It imports only types from the package, so it runs before anything is installed; and .mjs suits any package.json.
const PLUGIN = `import schema from './step_cost.schema.json' with { type: 'json' };

/** @type {import('recipe-rl').Plugin<'reward', { cost: number }>} */
export default {
  slot: 'reward',
  name: 'step_cost',
  schema,
  create: ({ cost }) => ({
    score({ turns, ending }, { goal, progress, sideEffects }) {
      const spent = cost * turns.length;
      return {
        value: progress - spent,
        success: ending === 'done' && goal && sideEffects.length === 0,
        terms: { progress, spent },
      };
    },
  }),
};
`;

const RECIPE = `# yaml-language-server: $schema=../${SCHEMA_FILE}
recipe: 1
defaults:
  - mobilegym-sim2real # a built-in recipe; \`recipe list\` shows the others
  - _self_ # the keys below win over it, at every scale

reward:
  plugin: step_cost # ${PLUGIN_FILE}
  cost: 0.02
`;

const SETTINGS = `# Paths are relative to this file.
recipes: [recipes]

# After a change to this list or to a plugin's options: recipe schema --output ${SCHEMA_FILE}
plugins:
  - ./${PLUGIN_FILE}

# Keys for this machine, laid under every recipe, such as backend: {threads: 4}
defaults: {}
`;

function json(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

function pluginExample(builtins: readonly Plugin[]): Readonly<Record<string, string>> {
  return {
    [SETTINGS_FILE]: SETTINGS,
    [`recipes/${RECIPE_NAME}.yaml`]: RECIPE,
    [PLUGIN_FILE]: PLUGIN,
    'plugins/step_cost.schema.json': json(PLUGIN_SCHEMA),
    [SCHEMA_FILE]: editorSchemaText([...builtins, { slot: 'reward', name: 'step_cost', schema: PLUGIN_SCHEMA }]),
  };
}

function webExample(builtins: readonly Plugin[]): Readonly<Record<string, string>> {
  return {
    [SETTINGS_FILE]: SETTINGS.replace(/^plugins:\n.*/m, 'plugins: []'),
    [`recipes/${RECIPE_NAME}.yaml`]: `# yaml-language-server: $schema=../${SCHEMA_FILE}\n${WEB_RECIPE}`,
    'app/index.html': WEB_APP,
    'tasks.jsonl': webTasks(),
    [SCHEMA_FILE]: editorSchemaText(builtins),
  };
}

/** The files of a new project, by path. */
function projectFiles(builtins: readonly Plugin[], isWeb: boolean): Readonly<Record<string, string>> {
  return {
    // onnxruntime-node's install script only downloads its CUDA provider.
    'package.json': json({ private: true, type: 'module', allowScripts: { 'onnxruntime-node': false } }),
    ...(isWeb ? webExample(builtins) : pluginExample(builtins)),
    '.vscode/settings.json': json({ 'yaml.schemas': { [`./${SCHEMA_FILE}`]: CHECKED_FILES } }),
    '.vscode/extensions.json': json({ recommendations: ['redhat.vscode-yaml'] }),
    '.gitignore': 'node_modules/\nruns/\n',
  };
}

export interface NewProject {
  /** Paths from the project's folder. */
  readonly written: readonly string[];
  /** Those that were there already, and are as they were. */
  readonly kept: readonly string[];
  /** The project's earlier settings file, when it does not list the new plugin. */
  readonly settingsToEdit?: string;
}

/** Writes the files of a project that `dir` lacks, and changes none that it has. If one cannot be written, none stays. */
export function initProject(dir: string, builtins: readonly Plugin[], isWeb: boolean = false): NewProject {
  const settingsFile = settingsFileIn(dir);
  const settings = settingsFile && basename(settingsFile);
  const lacksPlugin = !isWeb && settingsFile && !readFileSync(settingsFile, 'utf8').includes(PLUGIN_FILE);
  const written = new Map<string, () => void>();
  const kept = new Set<string>();
  try {
    for (const [path, text] of Object.entries(projectFiles(builtins, isWeb))) {
      // A second settings file would hide the first, or be hidden by it.
      const rival = path === SETTINGS_FILE ? settings : undefined;
      const undo = rival === undefined && writeIfAbsent(join(dir, path), text);
      if (undo) written.set(path, undo);
      else kept.add(rival ?? path);
    }
  } catch (error) {
    for (const undo of [...written.values()].reverse()) undo();
    throw error;
  }
  return { written: [...written.keys()], kept: [...kept], ...(lacksPlugin && { settingsToEdit: settings }) };
}
