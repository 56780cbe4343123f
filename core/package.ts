import { fileURLToPath } from 'node:url';

/** The folder that holds package.json, `recipes/` and `models/`. This file runs from `dist/core/`. */
export const packageRoot: string = fileURLToPath(new URL('../..', import.meta.url));
