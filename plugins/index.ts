import type { Plugin } from 'recipe-rl';
import advantage from './advantage/index.js';
import * as agent from './agent/index.js';
import backend from './backend/index.js';
import batch from './batch/index.js';
import clipping from './clipping/index.js';
import corruption from './corruption/index.js';
import * as env from './env/index.js';
import executor from './executor/index.js';
import guard from './guard/index.js';
import kl from './kl/index.js';
import logger from './logger/index.js';
import lora from './lora/index.js';
import model from './model/index.js';
import objective from './objective/index.js';
import optimizer from './optimizer/index.js';
import reward from './reward/index.js';
import sampler from './sampler/index.js';
import scheduler from './scheduler/index.js';
import tasks from './tasks/index.js';

export const builtins: readonly Plugin[] = [
  ...Object.values(env),
  ...tasks,
  ...corruption,
  ...Object.values(agent),
  ...reward,
  ...batch,
  ...advantage,
  ...objective,
  ...clipping,
  ...kl,
  ...lora,
  ...model,
  ...backend,
  ...sampler,
  ...optimizer,
  ...scheduler,
  ...executor,
  ...guard,
  ...logger,
];
