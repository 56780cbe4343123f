// The two kinds of corruption, as wrappers of an env's session: one repaints each screenshot, and one disturbs the env's machine.
import { InputError, type Corruption, type Disturbance, type EnvSession, type Image, type Observation, type Random } from 'recipe-rl';

/** The same session as a plain object, so that a layer can replace some of its methods. */
function passThrough(session: EnvSession): EnvSession {
  return {
    first: session.first,
    step: (action) => session.step(action),
    verdict: (end) => session.verdict(end),
    disturb: session.disturb?.bind(session),
    expert: session.expert?.bind(session),
    close: session.close?.bind(session),
  };
}

/** A corruption that changes every screenshot. Points are fractions of the screen, so actions hold at any size that `paint` gives. */
export function repainting(paint: (screenshot: Image, random: Random) => Image | Promise<Image>): Corruption {
  return {
    observes: ['screenshot'],
    async wrap(session, random) {
      const see = async (observation: Observation): Promise<Observation> => {
        return observation.screenshot ? { ...observation, screenshot: await paint(observation.screenshot, random) } : observation;
      };
      return {
        ...passThrough(session),
        first: await see(session.first),
        async step(action) {
          const result = await session.step(action);
          return { ...result, observation: await see(result.observation) };
        },
        disturb: session.disturb && (async (disturbance, its) => see(await session.disturb!(disturbance, its))),
      };
    },
  };
}

export interface Timing {
  /** That it happens in an episode at all. */
  readonly probability?: number;
  /** It happens before one of these turns, each as likely. They count from 1. */
  readonly turns?: readonly number[];
}

/** A corruption that has the env disturb its machine, at most once in an episode. */
export function disturbing<Type extends Disturbance['type']>(
  type: Type,
  { probability = 1, turns = [1] }: Timing,
  describe: (first: Observation, random: Random) => Disturbance & { readonly type: Type },
): Corruption {
  return {
    observes: ['screenshot'],
    disturbances: [type],
    async wrap(session, random) {
      if (!session.disturb) {
        throw new InputError(
          `the disturbance ${type} cannot reach the env, since the session under this corruption has no disturb()\n` +
            '  list this corruption before any of your own, or pass disturb on in those',
        );
      }
      const due = random.next() < probability ? random.pick(turns) : undefined;
      const strike = (): Promise<Observation> => session.disturb!(describe(session.first, random), random);
      let turn = 1;
      return {
        ...passThrough(session),
        first: due === 1 ? await strike() : session.first,
        async step(action) {
          const result = await session.step(action);
          return ++turn === due && !result.over ? { ...result, observation: await strike() } : result;
        },
      };
    },
  };
}
