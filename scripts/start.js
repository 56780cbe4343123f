// `npm start -- key=value …`: set-up, then `recipe run mobilegym-sim2real key=value …`.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from './programs.js';
import { setUp } from './setup.js';

if (!(await setUp())) process.exit(1);

// In this process, so that signals reach the run and its exit code is the script's.
const command = join(root, 'dist', 'bin', 'recipe.js');
process.argv.splice(1, 1, command, 'run', 'mobilegym-sim2real');
await import(pathToFileURL(command).href);
