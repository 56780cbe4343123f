import t from 'tap';
import { ForwardBackward } from '#core/model/policy/forward-backward.js';
import { Network } from '#core/model/policy/network.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { copyCheckpoint, policyParts } from '../../../support/golden.js';

t.test('a pass whose logits have more entries than an index can reach is refused', async (t) => {
  const { architecture, objective } = await policyParts(copyCheckpoint(t, 'qwen2', (config) => (config.vocab_size = 2 ** 29)));
  const backend = { compile: () => Promise.reject(new Error('it reached the backend')) };
  const scoring = new ForwardBackward(new Network(architecture, new Parameters(), backend), objective);
  const score = (reply) => scoring.logprobs([{ prompt: { tokens: [1], images: [] }, reply }], {}, { temperature: 1, microBatchSize: 1 });
  await t.rejects(score([1, 2, 3, 4]), /it reached the backend/);
  await t.rejects(score([1, 2, 3, 4, 5]), /one pass has 5 reply tokens.*\n.*policy.chunking=true/);
});
