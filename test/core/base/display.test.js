import t from 'tap';
import { Display } from '#core/base/display.js';
import { differencesFromPaper } from '#core/recipe/differences.js';
import { configOf } from '../../support/fake-trainer.js';

function written(terminal, show) {
  let text = '';
  show(new Display({ ...terminal, write: (chunk) => (text += chunk) }));
  return text;
}

t.test('a log gets plain lines: the first status and the last', async (t) => {
  const text = written({}, (display) => [1, 2, 3].forEach((step) => display.status(`step ${step}`, step, 3)));
  t.equal(text, 'step 1\nstep 3\n');
});

t.test('a terminal gets one line that fits, which is erased before a note', async (t) => {
  const text = written({ isTTY: true, columns: 30 }, (display) => {
    display.download({ file: 'model.safetensors', received: 5e6, total: 1e7 });
    display.note('done');
  });
  t.equal(text, '\r[##########..........] downlo\x1b[K\r\x1b[Kdone\n');
});

t.test("a page's escape sequences stay text", async (t) => {
  t.equal(written({}, (display) => display.note('设置\x1b[2J\x9b\nnext')), '设置\\u001b[2J\\u009b\nnext\n');
});

t.test("a setting differs from the paper when it is neither the paper's nor its code's", async (t) => {
  const sources = {
    seed: { paper: 1, code: 42 },
    kl: { paper: 'none' },
    'grpo.max_num_steps': { paper: 100, code: 130 },
    'kl.coef': { code: 0.001 },
    'loss.aggregation': { note: 'not published' },
  };
  t.strictSame(differencesFromPaper(configOf({ paper: { sources } })), [
    { key: 'grpo.max_num_steps', value: 10, expected: 100 },
    { key: 'kl.coef', value: null, expected: 0.001 },
  ]);
});
