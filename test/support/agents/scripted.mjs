// A program whose row holds its code, in `script`. It runs as a command, or as a module. `node:http` starts faster than `fetch`.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';

function post(body) {
  const { OPENAI_BASE_URL: url, OPENAI_API_KEY: key } = process.env;
  return new Promise((resolve, reject) => {
    const options = { method: 'POST', agent: false, headers: { authorization: `Bearer ${key}` } };
    const read = async (response) => resolve({ status: response.statusCode, ...(await json(response)) });
    request(`${url}/chat/completions`, options, read).on('error', reject).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
}

/** Gives the reply's message and its `finish`, and throws an error's code. */
async function ask(chat, fields = {}) {
  const { choices, error } = await post({ messages: typeof chat === 'string' ? [{ role: 'user', content: chat }] : chat, ...fields });
  if (error) throw new Error(error.code);
  return { ...choices[0].message, finish: choices[0].finish_reason };
}

export default function episode(row) {
  /** Starts a process that never ends, and notes its id and this one's in the row's file. */
  const leave = (detached) => {
    const child = spawn('sleep', ['1000'], { detached, stdio: 'ignore' });
    child.unref();
    appendFileSync(row.pids, `${child.pid} ${process.pid}\n`);
  };
  const hang = () => new Promise(() => setInterval(() => {}, 1000));
  return new (async () => {}).constructor('ask', 'post', 'leave', 'hang', 'row', row.script)(ask, post, leave, hang, row);
}

if (process.argv[1]?.endsWith('scripted.mjs')) {
  const result = await episode(await json(process.stdin));
  if (result !== undefined) console.log(typeof result === 'string' ? result : JSON.stringify(result));
}
