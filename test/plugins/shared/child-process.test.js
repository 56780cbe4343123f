import { once } from 'node:events';
import { Readable } from 'node:stream';
import t from 'tap';
import { relayOutput } from '#plugins/shared/child-process.js';

const KEY = (process.env.JUDGE_API_KEY = 'sk-9f8e7d6c5b4a');
const PEM = (process.env.SIGNING_PRIVATE_KEY = '-----BEGIN-----\nMIIEvQ1\nMIIEvQ2\n-----END-----');

async function relayed(...chunks) {
  const [pipe, written] = [Readable.from(chunks), []];
  relayOutput(pipe, (text) => written.push(text));
  await once(pipe, 'close');
  return written;
}

t.test('wherever a pipe cuts the output, no secret shows', async (t) => {
  const text = `key ${KEY}\r\nhttps://me:hunter22@judge.example\n${PEM}\nlast ${KEY}`;
  const shown = new Set();
  for (let at = 1; at < text.length; at++) shown.add((await relayed(text.slice(0, at), text.slice(at))).join(''));
  t.same([...shown], ['key ***\r\nhttps://me:***@judge.example\n***\nlast ***']);
});

t.test('a line is passed on when it ends, or grows very long', async (t) => {
  t.same(await relayed('1', '0%\r2', '0%\n'), ['10%\r', '20%\n']);
  const long = '. '.repeat(2 ** 19);
  const written = await relayed(long + KEY.slice(0, 5), KEY.slice(5));
  t.same([written.length, written.join('') === `${long}***`], [2, true]);
});
