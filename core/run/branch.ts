import { constants, cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Recipe } from '../recipe/load.js';
import { checkpointFolders, pathInRun, type Checkpoint } from './checkpoints.js';
import { namesIn } from './disk.js';
import { screenshotsIn } from './episode-limit.js';
import { CHECKPOINTS, EPISODES, LOCK, METRICS, SUMMARY, TASKS, type Destination } from './folder.js';
import { stepsBefore } from './rewind.js';

/** What a branch needs to stand alone: its checkpoint, the last of each earlier stage, the figures, evaluations and generated tasks. */
function inheritance(runDir: string, recipe: Recipe, { record }: Checkpoint): string[] {
  const steps = [record.step, ...recipe.stages.map((stage) => stepsBefore(recipe, stage)).filter((step) => step < record.step)];
  const evaluations = namesIn(join(runDir, EPISODES)).filter((name) => /^eval-.*(-before|-after|\.outcomes)\.jsonl$/.test(name));
  const screenshots = evaluations.flatMap((name) => screenshotsIn(join(runDir, EPISODES, name)));
  return [
    ...checkpointFolders(runDir)
      .filter(({ step }) => steps.includes(step))
      .map(pathInRun),
    ...[...evaluations, ...new Set(screenshots)].map((name) => join(EPISODES, name)),
    TASKS,
    METRICS,
    SUMMARY,
  ];
}

/** A new folder that is filled from another run's when it is claimed. */
export function branchDestination(destination: Destination, runDir: string, recipe: Recipe, checkpoint: Checkpoint): Destination {
  return {
    claim() {
      const claim = destination.claim();
      // A branch that is refused never writes its lock file.
      const release = (): void => {
        const isRefused = !existsSync(join(claim.dir, LOCK));
        for (const name of isRefused ? [CHECKPOINTS, EPISODES, TASKS, METRICS, SUMMARY] : [])
          rmSync(join(claim.dir, name), { recursive: true, force: true });
        claim.release();
      };
      try {
        for (const path of inheritance(runDir, recipe, checkpoint).filter((each) => existsSync(join(runDir, each)))) {
          cpSync(join(runDir, path), join(claim.dir, path), { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
        }
      } catch (error) {
        release();
        throw error;
      }
      return { dir: claim.dir, release };
    },
  };
}
