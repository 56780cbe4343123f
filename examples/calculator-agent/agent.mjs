// An agent that answers a word problem with a calculator: one call for the sum to work out, and one for the answer.
// It knows nothing of training. SmolLM2's chat template has no tools, so the calculator is called in plain text.
import { json } from 'node:stream/consumers';
import OpenAI from 'openai';

const OPERATIONS = { '+': (a, b) => a + b, '-': (a, b) => a - b, '*': (a, b) => a * b, '/': (a, b) => a / b };

function calculate(text) {
  const [, a, sign, b] = /(\d+) *([-+*/]) *(\d+)/.exec(text) ?? [];
  return sign && OPERATIONS[sign](Number(a), Number(b));
}

const { question } = await json(process.stdin);
const client = new OpenAI();
const messages = [
  { role: 'system', content: 'Write the calculation, with one of + - * /.' },
  { role: 'user', content: 'Tom has 8 hats and loses 3. How many are left?' },
  { role: 'assistant', content: '8 - 3' },
];

async function ask(content) {
  messages.push({ role: 'user', content });
  messages.push(await client.chat.completions.stream({ model: 'policy', messages }).finalMessage());
  return messages.at(-1).content ?? '';
}

const result = calculate(await ask(question));
const reply = result === undefined ? '' : await ask(`The calculator says ${result}. Repeat that number.`);
console.log(JSON.stringify({ answer: reply.match(/\d+/g)?.at(-1) ?? '' }));
