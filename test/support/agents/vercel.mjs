// The same agent on the Vercel AI SDK, as a module. Its OpenAI provider speaks the Responses API, and refers to earlier items by id.
import { openai } from '@ai-sdk/openai';
import { stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';

export default async function episode({ question, passages }) {
  const search = tool({
    description: 'Looks up a name.',
    inputSchema: z.object({ query_list: z.array(z.string()) }),
    execute: ({ query_list: [name] }) => passages[name] ?? 'No passage matches.',
  });
  const result = streamText({ model: openai('gpt-5'), prompt: question, tools: { search }, stopWhen: stepCountIs(8) });
  return /<answer>(.*)<\/answer>/.exec(await result.text)?.[1] ?? '';
}
