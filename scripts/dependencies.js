import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function packagesIn(lockFile) {
  try {
    return JSON.parse(readFileSync(lockFile, 'utf8')).packages;
  } catch {
    return undefined;
  }
}

/** Whether node_modules holds what the lock file asks for. npm writes its own record of the tree last, so a cut-off install has none. */
export function dependenciesAreCurrent(folder) {
  const wanted = packagesIn(join(folder, 'package-lock.json'));
  const installed = packagesIn(join(folder, 'node_modules', '.package-lock.json'));
  if (!wanted || !installed) return false;
  return Object.entries(wanted).every(([path, { version, optional }]) => {
    // Optional packages are mostly other systems' binaries.
    if (path === '' || (optional && !installed[path])) return true;
    return installed[path]?.version === version && existsSync(join(folder, path, 'package.json'));
  });
}
