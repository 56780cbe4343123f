import t from 'tap';
import { replayFault } from '#core/tensor/backend/kernel-check.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import { input } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';

/** A CPU whose recordings run once and replay nothing. `events` lists what is asked of them. */
function recording(settings) {
  const [runtime, events] = [new Runtime({ threads: 1, ...settings }), []];
  runtime.provider.record = (queue) => {
    events.push('record');
    queue();
    return { replay: () => events.push('replay'), release: () => events.push('release') };
  };
  return { runtime, events };
}

t.test('a recording lasts only while every address stays', async (t) => {
  const { runtime, events } = recording();
  const graph = await runtime.compile(toOnnx({ y: input('x', ['size']).neg() }));
  const step = (values, more) =>
    runtime.run([{ graph, feeds: { x: floats(values) }, keep: { y: 'y' }, replays: true, repeats: true, ...more }]);
  const after = async (work) => work.then(() => events.splice(0).join(' '));
  t.equal(await after(step([1])), 'record replay');
  t.equal(await after(step([2])), 'replay');
  t.equal(await after(step([1, 2])), 'release record replay', 'a feed of another shape');
  t.equal(await after(runtime.put({ other: floats([1]) })), 'release', 'a new tensor');
  t.equal(await after(step([1, 2], { repeats: false })), 'record replay release', 'the pool may be emptied after a last call');
});

t.test('the trial finds replays that are wrong, and they can be turned off', async (t) => {
  t.equal(await replayFault(recording().runtime), 'a replayed step differs from a plain one');
  t.equal(await replayFault(recording({ replays: false }).runtime), undefined);
});
