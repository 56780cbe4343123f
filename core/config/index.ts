// `recipe-rl/config`: Hydra's composition of YAML files and overrides. It knows nothing of RL.
import { Composer, type ComposeOptions } from './composer.js';
import { Config as Resolved } from './config.js';

export type { ComposeOptions } from './composer.js';
export type { Provenance, Setting } from './config.js';
export type { Origin, Path, Read } from './node.js';
export { ConfigError, type Problem } from './problem.js';
export type { Resolver, ResolverContext } from './resolvers.js';

/** A resolved config. */
export type Config = Pick<Resolved, 'get' | 'origin' | 'format'>;

export interface Job {
  /** The sweep's overrides, with one value each. */
  readonly overrides: readonly string[];
  compose(): Config;
}

/** Composes `file` as Hydra does: its folder is the config root. Throws a `ConfigError`. */
export function compose(file: string, overrides: readonly string[] = [], options: ComposeOptions = {}): Config {
  return new Resolved(new Composer(file, options).compose(overrides));
}

/** The jobs of a sweep, in order. They share the parsed files, and one that fails leaves the others usable. */
export function sweep(file: string, overrides: readonly string[], options: ComposeOptions = {}): Job[] {
  const composer = new Composer(file, options);
  return composer.jobs(overrides).map((job, number) => ({ overrides: job, compose: () => new Resolved(composer.compose(job, number)) }));
}
