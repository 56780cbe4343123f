import t from 'tap';
import plugin from '#plugins/corruption/blank.js';
import { demonstrate, openBlind, pocketSplits } from '../../support/pocket.js';

const inner = await openBlind(pocketSplits({ train_size: 1 }).train[0]);
const session = await plugin.create({ level: 200 }).wrap(inner);
const { observation } = await session.step({ type: 'back' });

for (const { instruction, screenshot } of [session.first, observation]) {
  t.equal(instruction, inner.first.instruction);
  t.strictSame([screenshot.width, screenshot.height, [...new Set(screenshot.rgb)]], [128, 256, [200]]);
}
await demonstrate(session);
t.ok((await session.verdict()).goal, 'actions, the expert and the verdict pass through');
