// A config is read as the current release reads it, unless it has a key that shows it to be an earlier release's.
import type { Foreign } from '../foreign-config.js';

const WORKER = 'trainer.use_legacy_worker_impl';

export function isBefore08(theirs: Foreign): boolean {
  return theirs.has(WORKER);
}

export function usesLegacyWorker(theirs: Foreign): boolean {
  return isBefore08(theirs) && theirs.value(WORKER) !== 'disable';
}

export function hasV1Trainer(theirs: Foreign): boolean {
  return !isBefore08(theirs) && theirs.value('trainer.use_v1') !== false;
}
