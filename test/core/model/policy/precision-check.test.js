import t from 'tap';
import { precisionErrors } from '#core/model/policy/precision-check.js';
import { RoundingRuntime } from '../../../support/emitted.js';
import { goldenPath, openPolicy } from '../../../support/golden.js';

const open = (backend) => openPolicy(goldenPath('qwen2'), { backend, precision: { half: 'bfloat16' } });

class Faulty extends RoundingRuntime {
  factor = 1.25;
}

t.test('rounding to bfloat16 passes with room to spare', async (t) => {
  for (const [what, error] of Object.entries(await precisionErrors(new RoundingRuntime({ threads: 1 }), 'bfloat16'))) {
    t.ok(error > 0 && error < 0.02, `${what}: ${error}`);
  }
  await t.resolves(open(new RoundingRuntime({ threads: 1 })));
});

t.test('a device whose half products are wrong is refused, with the way out', async (t) => {
  const message = /^bfloat16 does not work on the CPU: a small model's .* differ from float32's by \d+%\n {2}set policy.precision=float32$/;
  await t.rejects(open(new Faulty({ threads: 1 })), { message });
});
