import { readdirSync } from 'node:fs';
import t from 'tap';
import { needsFontconfig, withoutChineseFonts } from '../support/fonts.js';
import { startRecipe } from '../support/killed-run.js';

const doctor = (cwd, overrides, env) => startRecipe(['doctor', 'mobilegym-sim2real', 'scale=smoke', ...overrides], { cwd, env }).ended;

t.test('a sound recipe passes each check, and leaves nothing behind', async (t) => {
  const cwd = t.testdir();
  const { code, stdout } = await doctor(cwd, []);
  const topics = [...stdout.matchAll(/^ {2}ok +(\S+(?: \S+)?) {2}/gm)].map(([, topic]) => topic);
  const expected = [
    'memory',
    'browser',
    'glyphs',
    'device',
    'disk',
    'screens',
    'cut replies',
    'parsing',
    'reward spread',
    'sampler',
    'gradient',
  ];
  t.same([code, expected.filter((topic) => !topics.includes(topic)), readdirSync(cwd)], [0, [], []]);
  t.match(
    stdout,
    /\[image: \d+ tokens\].*⟦.+\[end token\]⟧\n\nbatch plan: 2 steps of\n {2}96 episodes[^]*estimated time: .*\nfit to run\n$/,
  );
});

t.test('a token limit that cuts the replies is fatal', async (t) => {
  const result = await doctor(t.testdir(), ['policy.generation.max_new_tokens=2', 'grpo.max_num_steps=1', 'grpo.num_prompts_per_step=2']);
  t.match(result, { code: 3, stdout: /FATAL +cut replies .*\n +"tap \d+"\n +raise policy.generation.max_new_tokens from 2/ });
});

t.test('so are missing fonts', { skip: needsFontconfig }, async (t) => {
  const cwd = t.testdir();
  t.match(await doctor(cwd, [], withoutChineseFonts(cwd)), { code: 3, stdout: /FATAL .*no font for.*\n.*install a font.*(cjk|CJK)/ });
});

t.test('and a missing browser, but a mistake in the config is bad input', async (t) => {
  const cwd = t.testdir();
  t.match(await doctor(cwd, [], { ...process.env, RECIPE_BROWSER: `${cwd}/absent` }), { code: 3, stdout: /FATAL .*absent/ });
  t.match(await doctor(cwd, ['sed=1']), { code: 2, stdout: /^$/, stderr: /did you mean seed/ });
});
