import { readFileSync } from 'node:fs';
import t from 'tap';

const { packages } = JSON.parse(readFileSync(new URL('../../package-lock.json', import.meta.url), 'utf8'));
const tied = Object.keys(packages).filter((path) => packages[path].resolved !== undefined);
t.strictSame(tied, [], 'the lock file names no registry, so it installs from any');
