import { type ComposeOptions, Composer } from './composer.js';
import { Config } from './config.js';

export type { ComposeOptions } from './composer.js';
export type { Config, Provenance, Setting } from './config.js';
export type { MergePolicy, MergeStep } from './merge.js';
export type { Node, Origin, Path, Read } from './node.js';
export { ConfigError, type Problem } from './problem.js';
export type { Resolver, ResolverContext } from './resolvers.js';

export interface Job {
  /** The sweep's overrides, with one value each. */
  readonly overrides: readonly string[];
  compose(): Config;
}

/** Composes `file` as Hydra does: its folder is the config root. Throws a `ConfigError`. */
export function compose(file: string, overrides: readonly string[] = [], options: ComposeOptions = {}): Config {
  return new Config(new Composer(file, options).compose(overrides));
}

/** The jobs of a sweep, in order. They share the parsed files, and one that fails leaves the others usable. */
export function sweep(file: string, overrides: readonly string[], options: ComposeOptions = {}): Job[] {
  const composer = new Composer(file, options);
  return composer.jobs(overrides).map((job) => ({ overrides: job, compose: () => new Config(composer.compose(job)) }));
}
