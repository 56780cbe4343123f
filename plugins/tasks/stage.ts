// Training tasks that an earlier, frozen stage proposes: it plays its own tasks, and the best proposal of each becomes a task here.
import chunk from 'lodash/chunk.js';
import maxBy from 'lodash/maxBy.js';
import { CheckError, definePlugin, type Episode, type Task } from 'recipe-rl';
import { BadRowsError } from 'recipe-rl/experimental';
import { proposedTask } from 'recipe-rl/plugins/shared/proposed-task.js';
import type { StageTasksOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/tasks/stage.schema.json' with { type: 'json' };

/** Episodes without one proposal, after which the rest of a large corpus is not tried. */
const HOPELESS = 1000;

/** The first of the best. */
function bestProposal(episodes: readonly Episode[]): Task | undefined {
  const best = maxBy(episodes.filter(proposedTask), ({ verdict }) => verdict!.score ?? 0);
  return best && proposedTask(best);
}

export default definePlugin({
  slot: 'tasks',
  name: 'stage',
  schema,
  needs: ['env'],
  check({ part, parts }: StageTasksOptions, { key, error }) {
    if (part > parts) error([`${key}.part`, `${key}.parts`], `${key}.part is ${part}, but there are only ${parts} ${key}.parts`);
  },
  create({ stage, samples, part, parts }: StageTasksOptions, { env, config, run }) {
    const proposer = run.frozen(stage, 'tasks.stage');
    const { max_num_steps: steps, num_prompts_per_step: perStep, max_masked_fraction: tolerated } = config.grpo;

    async function generate(progress: (done: number, total: number) => void): Promise<Task[]> {
      const { train } = await proposer.splits();
      const [start, end] = [part - 1, part].map((edge) => Math.floor((edge * train.length) / parts));
      const wanted = Math.min(steps * perStep, end! - start!);
      const tasks: Task[] = [];
      let tried = 0;
      for (const [index, sources] of chunk(train.slice(start, end), perStep).entries()) {
        if (tasks.length >= wanted || (tasks.length === 0 && tried >= HOPELESS)) break;
        progress(tasks.length, wanted);
        const played = await proposer.play({ tasks: sources, rollouts: samples, key: [run.stage, 'tasks', index] });
        const failed = played.flat().filter((episode) => !episode.verdict);
        if (failed.length > tolerated * sources.length * samples) {
          const finding = `${failed.length} of ${sources.length * samples} episodes of stage ${stage} failed while it wrote tasks`;
          throw new CheckError(`${finding}\n  ${failed[0]!.error}\n  fix the env, or raise grpo.max_masked_fraction from ${tolerated}`);
        }
        tried += sources.length * samples;
        tasks.push(...played.flatMap((episodes) => bestProposal(episodes) ?? []));
      }
      if (tasks.length > 0) return tasks.slice(0, wanted);
      const finding = `stage ${stage} proposed no task in ${tried} episodes`;
      throw new CheckError(`${finding}\n  its env must be one that proposes tasks, and its policy must keep to the format`);
    }

    return {
      async splits() {
        const train = steps === 0 ? [] : await run.generatedTasks(generate);
        await proposer.close();
        try {
          return { train, test: (await env.tasks()).test };
        } catch (error) {
          throw error instanceof BadRowsError ? new BadRowsError(error.faults, { train, test: error.splits.test }) : error;
        }
      },
      dispose: () => proposer.close(),
    };
  },
});
