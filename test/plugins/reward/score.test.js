import t from 'tap';
import plugin from '#plugins/reward/score.js';

const reward = plugin.create({}, { config: { env: { plugin: 'pocket' } } });
const paid = (...rewards) => ({ turns: rewards.map((value) => ({ action: { type: 'back' }, reward: value })) });
const unpaid = paid(undefined);

t.hasStrict(reward.score(unpaid, { goal: false, score: 0.25 }), { value: 0.25, success: false, terms: { score: 0.25 } });
t.match(reward.score(unpaid, { goal: true, score: 0 }), { value: 0, success: true, turns: undefined });
t.throws(() => reward.score(unpaid, { goal: true }), /env pocket gives no grade/);

t.hasStrict(reward.score(paid(1, -0.25, undefined), { goal: false }), { value: 0.75, turns: [1, -0.25, 0] });
t.hasStrict(reward.score(paid(1, 2), { goal: true, score: 10 }), { value: 10, turns: [1, 2] }, 'a score is that of the whole episode');
t.equal(reward.score({ task: { maxSteps: 5 }, turns: [{}] }, { goal: false }).value, 0, 'an episode that took no step');
