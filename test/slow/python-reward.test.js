import { spawnSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import plugin from '#plugins/reward/python/index.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { writeFolder } from '../support/config-files.js';
import { agreesWithTrl, episodeOf, groupOf, startedReward } from '../support/rewards.js';

const skip = spawnSync(interpreter(null), ['-V']).status !== 0 && 'needs python3, or RECIPE_PYTHON';
const test = (name, body) => t.test(name, { skip, timeout: 120_000 }, body);
t.setTimeout(600_000);

const FUNCTIONS = `
import json, os, time
calls = 0
def counts(completions, **kwargs):
    global calls
    calls += 1
    print("a line that is no part of the protocol")
    return [calls] * len(completions)
def evaluates(completions, **kwargs):
    return [eval(text) for text in completions]
def too_few(**kwargs):
    return [1]
def chat_only(completions, **kwargs):
    return [len(completion[0]["content"]) for completion in completions]
def dumps(prompts, completions, completion_ids, final_files, trainer_state, **kwargs):
    raise ValueError(json.dumps([prompts, completions, completion_ids, final_files, trainer_state.global_step]))
`;

function started(t, functions, options, source = FUNCTIONS) {
  const file = join(writeFolder(t, { 'rewards.py': source }), 'rewards.py');
  return startedReward(t, plugin, { file, functions, ...options }, { max_num_steps: 9 }).then((score) => Object.assign(score, { file }));
}

const valuesOf = (episodes) => episodes.map(({ score }) => score?.value);

for (const name of ['texts', 'chats', 'with a system prompt']) test(`TRL's totals: ${name}`, (t) => agreesWithTrl(t, plugin, name));

test('one process lasts, and gets each batch in one call', async (t) => {
  const score = await started(t, ['counts']);
  t.strictSame(valuesOf(await score([...groupOf(['a', 'b']), ...groupOf(['c'], { group: 1 })])), [1, 1, 1]);
  t.strictSame(valuesOf(await score(groupOf(['a']))), [2]);
});

test('a completion that raises, exits or hangs costs only its group', async (t) => {
  const score = await started(t, ['evaluates'], { timeout: 1.5 });
  for (const [text, error] of [['1 / 0', /ZeroDivisionError/], ['os._exit(3)', /exit code 3/], ['time.sleep(99)', /did not answer/]]) {
    const scored = await score([...groupOf(['1', text]), ...groupOf(['2', '3'], { group: 1 })]);
    t.strictSame(valuesOf(scored), [undefined, undefined, 2, 3], text);
    t.match(scored[0].error, error);
  }
  t.match(score.warnings.join('\n'), /each group was scored alone[^]*lost its process/);
  t.match((await score(groupOf(['1e999', '1']))).map(({ error, score }) => error ?? score.value), [/evaluates returned inf/, 1]);
  t.match((await score(groupOf(['"1"'])))[0].error, /evaluates returned \['1'\], but must return a list of numbers/);

  appendFileSync(score.file, '# edited\n');
  await score(groupOf(['os._exit(0)']));
  await t.rejects(score(groupOf(['1'])), /has changed during the run/);
});

test('success follows one function', async (t) => {
  const first = await started(t, ['evaluates', 'counts']);
  t.strictSame((await first(groupOf(['0.5', '1', 'None']))).map(({ score }) => score.success), [false, true, true]);
  const chosen = await started(t, ['counts', 'evaluates'], { success_of: 'evaluates', success_from: 0.5 });
  t.strictSame((await chosen(groupOf(['0.4', '0.5', 'None']))).map(({ score }) => score.success), [false, true, false]);
});

test('an episode with tools is a chat, and a parameter may name a fact', async (t) => {
  const episode = episodeOf('five', { round: 'rl/eval-step-4', facts: { final_files: { a: 'b' } } });
  const [last] = episode.turns;
  const action = { type: 'tools', calls: [{ name: 'add', arguments: { a: 2 } }] };
  const turns = [{ ...last, action, reply: { text: '…', tokens: [7] } }, { ...last, observation: { ...last.observation, results: ['5'] } }];
  const [{ error }] = await (await started(t, ['dumps']))([{ ...episode, turns, task: { ...episode.task, maxSteps: 2 } }]);
  const completion = [
    { role: 'assistant', content: '', tool_calls: [{ type: 'function', function: { name: 'add', arguments: { a: 2 } } }] },
    { role: 'tool', name: 'add', content: '5' },
    { role: 'assistant', content: 'five' },
  ];
  const given = JSON.parse(/ValueError: (.*)/.exec(error)[1]);
  t.strictSame(given, [[[{ role: 'user', content: 'Why?' }]], [completion], [[7, 1]], [{ a: 'b' }], 4]);
});

test('mistakes are named', async (t) => {
  await t.rejects(started(t, ['count']), { exitCode: 2, message: /has no function count\n.*counts, evaluates/ });
  await t.rejects(started(t, ['a'], {}, 'import nowhere'), { exitCode: 2, message: /No module named 'nowhere'/ });
  await t.rejects(started(t, ['a'], { python: 'no-such-python' }), /set reward.python or RECIPE_PYTHON/);
  t.match((await (await started(t, ['too_few']))(groupOf(['a', 'b'])))[0].error, /too_few returned 1 rewards for 2 completions/);
  t.match((await (await started(t, ['chat_only']))(groupOf(['abc'])))[0].error, /set reward.conversational=true/);
  t.strictSame(valuesOf(await (await started(t, ['chat_only'], { conversational: true }))(groupOf(['abc']))), [3]);
});
