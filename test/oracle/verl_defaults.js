// Writes core/recipe/convert/verl/defaults.json: the default of each key of the verl in RECIPE_VERL_PYTHON that no row of the table names.
import { writeFileSync } from 'node:fs';
import { unnamedDefaults } from '../support/verl.js';

const { release, defaults } = unnamedDefaults();
const lines = Object.entries(defaults).map(([key, value]) => `    ${JSON.stringify(key)}: ${JSON.stringify(value)}`);
const text = `{\n  "release": "${release}",\n  "defaults": {\n${lines.join(',\n')}\n  }\n}\n`;
writeFileSync(new URL('../../core/recipe/convert/verl/defaults.json', import.meta.url), text);
