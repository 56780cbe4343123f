import t from 'tap';
import { loadTemplate } from '#core/model/chat/template.js';

const TEMPLATE = "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y, %A %B %y-%m %H:%M') }}{% endif %}";
const printed = async (variables) => (await loadTemplate({ dir: t.testdirName }, { chat_template: TEMPLATE }, variables))([], true);

t.match(await printed({}), new RegExp(`^\\d\\d \\w+ (${new Date(performance.timeOrigin).getFullYear()}|${new Date().getFullYear()}),`));
t.equal(await printed({ today: '2026-03-01' }), '01 Mar 2026, Sunday March 26-03 00:00');
for (const today of ['2026-02-30', 'now', 5]) await t.rejects(printed({ today }), { exitCode: 2, message: /today is .*\n.*write a date/ });
