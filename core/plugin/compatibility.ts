import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../errors.js';
import type { Agent, Corruption, Env, Model } from './slots.js';

function missing<T>(wanted: readonly T[], offered: readonly T[]): string {
  return wanted.filter((item) => !offered.includes(item)).join(', ');
}

/** Refuses an agent or a corruption that needs what the env does not offer. */
export function checkEnvFits(config: RecipeConfig, env: Env, agent: Agent, corruptions: readonly Corruption[]): void {
  const shows = `env ${config.env.plugin} shows only ${env.observes.join(', ')}`;
  const unseen = missing(agent.observes, env.observes);
  if (unseen) throw new InputError(`agent ${config.agent.plugin} reads ${unseen}, but ${shows}\n  choose another agent or env`);

  const unknown = missing(agent.actions, [...env.actions, 'done', 'abort']);
  if (unknown) {
    throw new InputError(
      `agent ${config.agent.plugin} may ${unknown}, but env ${config.env.plugin} takes only ${env.actions.join(', ')}\n` +
        '  choose another agent or env',
    );
  }

  Object.keys(config.corruption).forEach((name, index) => {
    const needed = missing(corruptions[index]!.observes, env.observes);
    if (needed) throw new InputError(`corruption ${name} changes ${needed}, but ${shows}\n  remove it with ~corruption.${name}`);
  });
}

export function checkModelFits(config: RecipeConfig, agent: Agent, model: Model, modelName: string): void {
  if (agent.observes.includes('screenshot') && !model.architecture.sees) {
    throw new InputError(
      `agent ${config.agent.plugin} reads screenshots, but ${modelName} is a text model\n` +
        '  set policy.model_name to a vision-language model, or choose an agent that reads text',
    );
  }
}
