// What the agent reads of a page, and what its actions do there.
import t from 'tap';
import { browse, site, startWeb } from '../../../support/web.js';

const FORM = `<!doctype html><main onclick="void 0"><h1>New <em>order</em></h1>
<form onsubmit="event.preventDefault(); fetch('/slow').then((r) => r.text()).then((text) => setTimeout(() => say(text + who.value), 200))">
  <label>Name <input id="who" value="old" onkeyup="window.sawKey = event.isTrusted"></label>
  <input type="password" placeholder="PIN" value="1234">
  <label for="size">Size</label><select id="size" onchange="say(this.value)"><option>S<option>Very large<option disabled>XL</select>
  <input type="date" aria-label="Day" oninput="say(this.value)">
  <label><input type="checkbox" hidden> Gift</label>
  <input type="submit" value="Send"> <button disabled>Later</button> <button hidden>Never</button>
</form>
<style>li button { display: none } li:hover button { display: inline }</style>
<ul><li><input type="radio"><span ondblclick="say('edit')">Tea</span><button title="Remove" onclick="say('removed')">&nbsp;</button></ul>
<div style="cursor: pointer" onclick="say(confirm('Sure?'))"><b>Card</b></div>
<div contenteditable aria-label="Note">old</div>
<x-box>Slotted</x-box>
<iframe srcdoc="<input placeholder=Framed oninput='parent.say(this.value)'>" height="50" style="border: 9px solid"></iframe>
<p style="position: relative"><span>Under glass</span><b style="position: absolute; inset: 0"></b></p>
<p style="position: relative"><span>Under paint</span><b style="position: absolute; inset: 0; background: red"></b></p>
<footer>Ignored</footer>
<p id="said"></p>
<p style="margin-top: 900px"><a href="#end">End</a></p>
<script>
  const say = (window.say = (text) => (said.textContent = 'said ' + text));
  document.querySelector('x-box').attachShadow({ mode: 'open' }).innerHTML = '<button onclick="say(\\'shadow\\')"><slot></slot></button>';
  (function clock() { setTimeout(clock, 20) })();
</script>`;

t.test('a form', async (t) => {
  const app = await site(t, { '/': FORM, '/slow': (_, response) => setTimeout(() => response.end('thanks, '), 300) });
  const env = await startWeb(t, { url: app.url, ignore: 'footer', settle_timeout: 600 });
  const page = await browse(t, env, { checks: ['window.sawKey', "said.textContent.includes('thanks')"] });
  const said = () => page.lines.find((line) => line.startsWith('text "said '))?.slice('text "said '.length, -1);

  t.strictSame(page.lines, [
    'text "New order"',
    'textbox "Name" = "old"',
    'password "PIN" = "***"',
    'select "Size" = "S" of ["S","Very large"]',
    'date "Day"',
    'checkbox "Gift"',
    'button "Send"',
    'text "Later"',
    'radio "Tea"',
    'text "Tea"',
    'button "Card"',
    'textbox "Note" = "old"',
    'button "Slotted"',
    'textbox "Framed"',
    'text "Under glass"',
  ]);
  t.equal(page.observation.text, 'You can scroll down.');

  for (const [action, expected] of [
    [['select', 'Size', 'very large'], 'Very large'],
    [['type', 'Day', '2030-05-17'], '2030-05-17'],
    [['click', 'Slotted'], 'shadow'],
    [['type', 'Framed', 'naïve 你好'], 'naïve 你好'],
    [['click', 'Card'], 'true'],
  ]) {
    await page.act(...action);
    t.equal(said(), expected, action.join(' '));
  }
  t.match(page.observation.text, 'A dialog said "Sure?"');

  await page.step({ type: 'double_click', element: page.lines.indexOf('text "Tea"') + 1 });
  t.equal(said(), 'edit');
  await page.act('mouse_over', 'Card');
  t.notOk(page.lines.includes('button "Remove"'));
  await page.act('mouse_over', 'Tea');
  await page.act('click', 'Remove');
  t.equal(said(), 'removed', 'a control that shows only under the mouse');

  await page.act('click', 'Gift');
  await page.act('type', 'Note', 'new');
  t.ok(page.lines.includes('checkbox "Gift" checked') && page.lines.includes('textbox "Note" = "new"'), 'a hidden box; contenteditable');

  const before = page.lines;
  t.match((await page.act('type', 'Send', 'x')).observation.text, 'That is no field.');
  t.match((await page.act('select', 'Size', 'XL')).observation.text, 'There is no option "XL"');
  t.match((await page.step({ type: 'click', element: 99 })).observation.text, 'There is no element 99.');
  t.match((await page.step({ type: 'hotkey', keys: ['Control', 'w'] })).observation.text, 'The keys are Enter');
  t.strictSame((await page.step({ type: 'back' })).lines, before, 'none of these changes the page, nor does going back from its start');

  t.has(await page.step({ type: 'scroll', direction: 'down' }), { observation: { text: 'You can scroll up.' } });
  t.strictSame(page.lines, ['link "End"']);
  await page.step({ type: 'scroll', direction: 'up' });

  t.equal((await page.act('type', 'Name', 'Ada')).over, false);
  t.has(await page.session.verdict({}), { goal: false, progress: 0.5 });
  t.equal((await page.act('type', 'Name', 'Grace\n')).over, true, 'it waits for a request and its timer, not for a clock');
  t.equal(said(), 'thanks, Grace');
  t.has(await page.session.verdict({}), { goal: true, progress: 1 });
});
