import { jsonServer } from './json-server.js';

export const completion = (content, finish_reason = 'stop') => ({ choices: [{ message: { role: 'assistant', content }, finish_reason }] });

/** A judge that gives each attempt `grade(its last reply, its position)`. `intercept` may answer in its place. */
export async function judgeServer(t, grade, intercept = () => undefined) {
  const asked = [];
  const { url } = await jsonServer(t, async (request, response) => {
    if (request.path !== '/v1/chat/completions') return void response.writeHead(404).end();
    const { attempts } = JSON.parse(request.body.messages[1].content);
    asked.push({ ...request, attempts, time: performance.now() });
    const lines = attempts.map(({ label, transcript }, position) => `${label}: ${grade(transcript.at(-1).content, position)}`);
    const other = await intercept(asked.at(-1), response, lines);
    return response.headersSent ? undefined : (other ?? completion(`I have read it.\n${lines.join('\n')}`));
  });
  return { url, asked };
}
