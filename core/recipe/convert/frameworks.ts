// The frameworks whose configs can be imported and exported.
import { NEMO_RL } from './nemo-rl/table.js';
import { VERL } from './verl/table.js';

export const FRAMEWORKS = { 'nemo-rl': NEMO_RL, verl: VERL } as const;

export type FrameworkName = keyof typeof FRAMEWORKS;
