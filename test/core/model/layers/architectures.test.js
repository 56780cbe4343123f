// The architectures against transformers and PEFT. Those with recurrent layers or experts are in test/slow/architectures.test.js.
import t from 'tap';
import { testArchitecture } from '../../../support/architecture.js';
import { CHECKPOINTS } from '../../../support/golden.js';

for (const name of CHECKPOINTS) testArchitecture(t, name);
