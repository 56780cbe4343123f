// Supervised training's episodes under a real chat template, without a model's weights.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { play } from '#core/train/rollouts.js';
import chatAgent from '#plugins/agent/chat.js';
import demonstrations from '#plugins/env/demonstrations/index.js';
import { goldenDir } from './chat-golden.js';
import { fakePolicy, fakeTrainer } from './fake-trainer.js';
import { temporaryFolder } from './golden.js';

export function fileWith(t, name, text) {
  const file = join(temporaryFolder(t), name);
  writeFileSync(file, text);
  return file;
}

/** One of golden/chat's tokenizers, under another template. */
export async function chatWith(t, template, tokenizer = 'tools') {
  const dir = temporaryFolder(t);
  cpSync(join(goldenDir, tokenizer), dir, { recursive: true });
  writeFileSync(join(dir, 'chat_template.jinja'), template);
  return loadChatFormat(await openModel(dir));
}

/** The turns that the env's expert plays, and the warnings. */
export async function taughtBy(env, chat, agent = chatAgent.create({ system_prompt: null }, { env })) {
  const warnings = [];
  const policy = { ...fakePolicy(), chat, contextLength: 1e5 };
  const trainer = { ...fakeTrainer({ env, agent, policy }), warn: (_, text) => warnings.push(text) };
  const assignments = (await env.tasks()).train.map((task, group) => ({ task, group, rollout: 0, key: [] }));
  return { turns: (await play(trainer, assignments, 'expert')).episodes.flatMap(({ turns }) => turns), warnings };
}

export const demonstrationsIn = (t, text, name = 'd.jsonl') => demonstrations.create({ from: fileWith(t, name, text) });

const PREFILL = { role: 'assistant', content: 'It is ', prefix: true };

/** Compares with what test/oracle/replies.py recorded from transformers. */
export async function assertSameReplies(t, chat, cases) {
  const { turns } = await taughtBy(await demonstrationsIn(t, cases.map(({ line }) => line).join('\n')), chat);
  const expected = cases.flatMap(({ replies }) => replies);
  t.equal(turns.length, expected.length, `${expected.length} replies`);
  const differences = { prompt: [], prefilled: [], reply: [], calls: [] };
  for (const [index, { observation, prompt, reply, action }] of turns.entries()) {
    const prefilled = await chat.prompt([...observation.messages, PREFILL], observation.tools);
    for (const [name, { tokens }] of Object.entries({ prompt, prefilled, reply })) {
      const ids = expected[index][name];
      if (!isDeepStrictEqual(tokens, ids)) differences[name].push({ ours: chat.decode(tokens), theirs: chat.decode(ids) });
    }
    // An integer beyond 2^53 is read as its digits.
    const calls = JSON.parse(expected[index].calls.replace(/\d{16}/g, '"$&"'));
    if (!isDeepStrictEqual(action.calls ?? [], calls)) differences.calls.push({ text: reply.text, read: action.calls, calls });
  }
  for (const [name, found] of Object.entries(differences)) t.strictSame(found.slice(0, 2), [], `${name}: ${found.length} differ`);
  const [calling, withImages] = [turns.filter(({ action }) => action.calls), turns.filter(({ prompt }) => prompt.images.length > 0)];
  t.comment(`${calling.length} with calls, ${withImages.length} with images`);
}
