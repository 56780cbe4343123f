// Rewards a model that writes tasks by how hard a frozen solver finds them: the fewer attempts succeed, the better, unless none does.
import { definePlugin, type Episode, type Verdict } from 'recipe-rl';
import { isScored } from 'recipe-rl/experimental';
import { proposedTask } from 'recipe-rl/plugins/shared/proposed-task.js';
import type { DifficultyOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/difficulty.schema.json' with { type: 'json' };

/** D = (n − k) / (n − 1) when k of n attempts succeed, and 0 when none does. */
export function difficulty(solved: number, attempts: number): number {
  return solved > 0 ? (attempts - solved) / (attempts - 1) : 0;
}

function numericFacts({ facts = {} }: Verdict): Record<string, number> {
  return Object.fromEntries(Object.entries(facts).filter((entry): entry is [string, number] => typeof entry[1] === 'number'));
}

export default definePlugin({
  slot: 'reward',
  name: 'difficulty',
  schema,
  create({ solver: name, attempts, format_weight }: DifficultyOptions, { run, key }) {
    const solver = run.frozen(name, `${key}.solver`);
    const tried = new WeakMap<Verdict, readonly Episode[]>();
    return {
      async prepare(episodes) {
        const sound = episodes.filter((episode) => episode.verdict!.goal && proposedTask(episode));
        if (sound.length === 0) return;
        const tasks = sound.map((episode) => proposedTask(episode)!);
        const played = await solver.play({ tasks, rollouts: attempts, key: [run.stage, 'reward'] });
        const scored = await solver.score(played.flat());
        sound.forEach(({ verdict }, index) => tried.set(verdict!, scored.slice(index * attempts, (index + 1) * attempts)));
      },

      score(_episode, verdict) {
        const episodes = tried.get(verdict) ?? [];
        // An attempt that could not be played is not one that failed.
        const lost = episodes.find((episode) => !isScored(episode));
        if (lost) throw new Error(`stage ${name} could not attempt the task: ${lost.error}`);
        const solved = episodes.filter((episode) => isScored(episode) && episode.score.success).length;
        const terms = { ...numericFacts(verdict), format: verdict.score ?? 0, solved, difficulty: difficulty(solved, attempts) };
        const formula = `${format_weight} × format + difficulty`;
        return { value: format_weight * terms.format + terms.difficulty, success: terms.difficulty > 0, terms, formula };
      },

      dispose: () => solver.close(),
    };
  },
});
