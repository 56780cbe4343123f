import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import t from 'tap';
import { assertGlyphs } from '#plugins/shared/browser/glyphs.js';
import { BrowserPool } from '#plugins/shared/browser/pool.js';

const CHINESE = '设置 闹钟，联系人';

async function probe(t) {
  const pool = new BrowserPool({ pages: 1 });
  t.teardown(() => pool.dispose());
  return (text) => pool.use((page) => assertGlyphs(page, text, 'sans-serif'));
}

t.test('passes with the fonts that set-up installs', async (t) => {
  await t.resolves((await probe(t))(`Settings\n${CHINESE}`));
});

t.test('fails once the browser has only a Latin font', { skip: process.platform !== 'linux' && 'needs fontconfig' }, async (t) => {
  const latin = execFileSync('fc-match', ['--format=%{file}', 'sans-serif:lang=en'], { encoding: 'utf8' });
  if (execFileSync('fc-query', ['--format=%{lang}', latin], { encoding: 'utf8' }).includes('zh-cn')) {
    return t.pass('no Latin-only font', { skip: "this system's default font has Chinese glyphs" });
  }
  const folder = t.testdir({
    fonts: { 'latin.ttf': t.fixture('symlink', latin) },
    'fonts.conf': `<fontconfig><dir>${join(t.testdirName, 'fonts')}</dir><cachedir>${join(t.testdirName, 'cache')}</cachedir></fontconfig>`,
  });
  process.env.FONTCONFIG_FILE = join(folder, 'fonts.conf');
  const check = await probe(t);
  await t.resolves(check('Settings'));
  await t.rejects(check(CHINESE), { message: /no font for \d+ .*设 置 闹[^]*install a font/, exitCode: 3 });
});
