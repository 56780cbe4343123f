import type { RecipeConfig } from '../../schemas/options.js';
import type { Agent, Corruption, Env, Model } from './slots.js';
import { Misfit } from './wiring.js';

function missing<T>(wanted: readonly T[], offered: readonly T[]): string {
  return wanted.filter((item) => !offered.includes(item)).join(', ');
}

function shows(config: RecipeConfig, env: Env): string {
  return `env ${config.env.plugin} shows only ${env.observes.join(', ')}`;
}

/** What the agent needs and the env does not offer. */
export function* agentMisfits(config: RecipeConfig, env: Env, agent: Agent): Generator<Misfit> {
  const misfit = (what: string): Misfit => {
    return new Misfit(['agent', 'env'], `agent ${config.agent.plugin} ${what}\n  choose another agent or env`);
  };
  const unseen = missing(agent.observes, env.observes);
  if (unseen) yield misfit(`reads ${unseen}, but ${shows(config, env)}`);
  const unknown = missing(agent.actions, [...env.actions, 'done', 'abort']);
  if (unknown) yield misfit(`may ${unknown}, but env ${config.env.plugin} takes only ${env.actions.join(', ')}`);
}

export function* corruptionMisfits(config: RecipeConfig, env: Env, corruptions: readonly Corruption[], agent?: Agent): Generator<Misfit> {
  for (const [index, name] of Object.keys(config.corruption).entries()) {
    const key = `corruption.${name}`;
    const { observes, disturbances = [] } = corruptions[index]!;
    const needed = missing(observes, env.observes);
    if (needed) yield new Misfit([key, 'env'], `corruption ${name} changes ${needed}, but ${shows(config, env)}\n  remove it with ~${key}`);
    // A disturbance changes the machine, and so all that it shows.
    const isUnseen = observes.length > 0 && disturbances.length === 0 && agent?.observes.every((read) => !observes.includes(read));
    if (!needed && isUnseen) {
      const what = `corruption ${name} changes ${observes.join(', ')}, but agent ${config.agent.plugin} reads only`;
      yield new Misfit([key, 'agent'], `${what} ${agent!.observes.join(', ') || 'the instruction'}\n  remove it with ~${key}`);
    }
    const unable = missing(disturbances, env.disturbances ?? []);
    if (unable) {
      const offered = env.disturbances?.length ? `only ${env.disturbances.join(', ')}` : 'none';
      const what = `corruption ${name} needs the disturbance ${unable}, but env ${config.env.plugin} offers ${offered}`;
      yield new Misfit([key, 'env'], `${what}\n  remove it with ~${key}`);
    }
  }
}

export function* modelMisfits(config: RecipeConfig, agent: Agent, model: Model, modelName: string): Generator<Misfit> {
  if (agent.observes.includes('screenshot') && !model.architecture.sees) {
    yield new Misfit(
      ['policy.model_name', 'agent'],
      `agent ${config.agent.plugin} reads screenshots, but ${modelName} is a text model\n` +
        '  set policy.model_name to a vision-language model, or choose an agent that reads text',
    );
  }
}
