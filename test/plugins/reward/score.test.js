import t from 'tap';
import plugin from '#plugins/reward/score.js';

const reward = plugin.create({}, { config: { env: { plugin: 'pocket' } } });

t.hasStrict(reward.score({ ending: 'truncated' }, { goal: false, score: 0.25 }), { value: 0.25, success: false, terms: { score: 0.25 } });
t.match(reward.score({ ending: 'done' }, { goal: true, score: 0 }), { value: 0, success: true });
t.throws(() => reward.score({ ending: 'done' }, { goal: true }), /env pocket gives no grade/);
