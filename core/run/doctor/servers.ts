// The commands that start the servers which a recipe samples from.
import mergeWith from 'lodash/mergeWith.js';
import { shellWord } from '../../base/format.js';
import type { ServerCommand } from '../../plugin/slots.js';
import type { StageCheck } from '../../recipe/check/stage.js';
import { lineageOf } from '../../recipe/lineage.js';
import type { Recipe } from '../../recipe/load.js';

function commandText({ variables, words, options }: ServerCommand): string {
  const set = Object.entries(variables).map(([name, to]) => `${name}=${typeof to === 'string' ? shellWord(to) : `"$${to.from}"`}`);
  const rest = Object.entries(options).flatMap(([name, value]) => (value === true ? [name] : [name, String(value)]));
  return [...set, ...[...words, ...rest].map(shellWord)].join(' ');
}

function wider(old: unknown, value: unknown): unknown {
  if (typeof value !== 'number' || old === undefined) return value;
  return typeof old === 'number' ? Math.max(old, value) : old;
}

/** One for each model, which suits all of its stages. A stage whose model is still to be trained whole has none. */
export async function serverCommands(recipe: Recipe, checks: readonly StageCheck[]): Promise<string[]> {
  const commands = new Map<string, ServerCommand>();
  for (const check of checks) {
    const { sampler, model, objective } = check.slots;
    const { name, config } = check.stage;
    if (!sampler?.serverCommand || !(model || sampler.served) || check.noEffectOf('sampler')) continue;
    const earlier = lineageOf(recipe, name).slice(1).map((stage) => stage.name);
    const trainsWhole = ({ stage, slots }: StageCheck): boolean => !slots.lora?.adapter && stage.config.grpo.max_num_steps > 0;
    if (!sampler.served && checks.some((each) => earlier.includes(each.stage.name) && trainsWhole(each))) continue;
    const agent = await check.agentWithoutEnv();
    const command = await sampler.serverCommand({
      architecture: model?.architecture,
      trains: config.grpo.max_num_steps > 0 && objective?.learnsFrom === 'rollouts',
      usesTools: agent !== undefined && agent.observes.includes('tools') && !agent.describesTools,
    });
    const key = JSON.stringify(command.words);
    const old = commands.get(key);
    const options = mergeWith({ ...old?.options }, command.options, wider);
    commands.set(key, { words: command.words, variables: { ...old?.variables, ...command.variables }, options });
  }
  return [...commands.values()].map(commandText);
}
