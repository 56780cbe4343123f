import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import omit from 'lodash/omit.js';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { decodeImage, fileOf } from '#core/model/images/image.js';
import { QwenImageProcessor } from '#core/model/images/qwen.js';
import { created, flatImage } from '../../../support/corruption.js';

const FIXTURE = fileURLToPath(new URL('format-1', import.meta.url));
const FILES_FIXTURE = fileURLToPath(new URL('format-2', import.meta.url));
const reward = created('reward', 'score_format');
const advantage = created('advantage', 'grpo');

/** `level` is the grey of its own screenshot. Its first screenshot is one that all episodes share. */
function episodeOf(score, { task = 'a', group = 0, rollout = 0, ending = 'done', level = 1 } = {}) {
  const screenshots = [flatImage(2, 2, 0), flatImage(2, 2, level)];
  const images = screenshots.map(({ hash, rgb }, start) => {
    return { start, length: 1, patches: { hash, rows: 1, columns: 1, pixels: rgb.map((value) => value + 1) } };
  });
  const turns = screenshots.map((screenshot, index) => ({
    observation: { instruction: 'go', screenshot },
    prompt: { tokens: [5, 5], images: images.slice(0, index + 1) },
    reply: { tokens: [level], logprobs: [-0.5], text: 'x', finish: 'end' },
    action: { type: 'back' },
  }));
  const verdict = { goal: score === 1, progress: score, sideEffects: [], score };
  const played = { id: `${group}/${rollout}`, group, rollout, turns, ending, verdict, corruptions: ['marks'] };
  const episode = { task: { id: task, template: 't', maxSteps: 2, data: null }, ...played };
  return { ...episode, score: omit(reward.score(episode, verdict), 'formula') };
}

const groupOf = (scores, more) => scores.map((score, rollout) => episodeOf(score, { rollout, ...more }));
const revise = (replay, episodes, seed = 0) => replay.revise(episodes, { random: new Random(seed) });
const advantages = (episodes) => advantage.estimate(episodes).map((value) => Number(value.toFixed(6)));

function replayWith(episodes, options) {
  const replay = created('batch', 'replay', options);
  revise(replay, episodes);
  return replay;
}

/** The greys of all that can be replayed for task a. */
function stored(replay) {
  const drawn = Array.from({ length: 100 }, (_, seed) => revise(replay, groupOf([0, 0]), seed)[0]).filter((episode) => episode.replayed);
  return [...new Set(drawn.map(({ turns }) => turns[0].reply.tokens[0]))].sort((a, b) => a - b);
}

t.test('a stored success takes the first place in a group that failed', async (t) => {
  const failed = groupOf([0, 0, 0, 0], { group: 7 });
  const batch = revise(replayWith([episodeOf(1, { rollout: 3, level: 9 })]), failed);
  t.strictSame(batch, [{ ...episodeOf(1, { group: 7, level: 9 }), id: '7/0/replayed', replayed: true }, ...failed.slice(1)]);
  t.same(advantages(batch), [1.499997, -0.499999, -0.499999, -0.499999]);
});

t.test('failure is judged by the score, not the reward', async (t) => {
  const group = [...groupOf([0, 0, 0]), episodeOf(0, { rollout: 3, ending: 'unparseable' })];
  t.same(advantages(revise(replayWith([]), group)), [0.499998, 0.499998, 0.499998, -1.499994]);
  t.ok(revise(replayWith([episodeOf(1)]), group)[0].replayed);
});

t.test('the thresholds', async (t) => {
  for (const [scores, replayed, kept] of [
    [[0, 0, 0, 0.1], true, [1]],
    [[0, 0, 0, 0.12], undefined, [1, 2]],
    [[0.15, 0.1, 0.1, 0.1], true, [1, 2]],
    [[0.25, 0.25, 0.25, 0.25], undefined, [1, 2]],
  ]) {
    const replay = replayWith([episodeOf(1)]);
    t.equal(revise(replay, groupOf(scores, { level: 2 }))[0].replayed, replayed, `${scores}`);
    t.same(stored(replay), kept);
  }
});

t.test('only earlier successes at the same task are replayed, the latest eight', async (t) => {
  const sameStep = [...groupOf([1, 1]), ...groupOf([0, 0], { group: 1 })];
  t.same(revise(replayWith([]), sameStep), sameStep);
  t.same(stored(replayWith([episodeOf(1, { task: 'b' }), { ...episodeOf(1), excluded: true }])), []);
  t.same(stored(replayWith(Array.from({ length: 10 }, (_, level) => episodeOf(1, { level })))), [2, 3, 4, 5, 6, 7, 8, 9]);
});

t.test('a restored buffer goes on as the saved one does, and holds each picture once', async (t) => {
  const dir = t.testdir();
  const saved = replayWith([1, 2, 3, 3].map((level) => episodeOf(1, { level })), { capacity: 3 });
  await saved.save(dir);
  t.equal(readdirSync(dir).length, 1 + 2 * 3, 'the index, and the screenshot and patches of greys 0, 2 and 3');
  for (const from of [dir, FIXTURE]) {
    const restored = created('batch', 'replay', { capacity: 3 });
    await restored.restore(from);
    for (const seed of [0, 1, 2, 3]) t.strictSame(revise(restored, groupOf([0, 0]), seed), revise(saved, groupOf([0, 0]), seed));
    revise(restored, [episodeOf(1, { level: 4 })]);
    t.same(stored(restored), [3, 4]);
  }
});

t.test('the images of a chat come back from a checkpoint too', async (t) => {
  const dir = t.testdir();
  const messages = [{ role: 'user', content: [{ type: 'image', image: flatImage(2, 2, 7) }, { type: 'text', text: 'What?' }] }];
  const { turns, ...episode } = episodeOf(1);
  await replayWith([{ ...episode, turns: [{ ...turns[0], observation: { instruction: 'go', messages } }] }]).save(dir);
  const restored = created('batch', 'replay');
  await restored.restore(dir);
  t.strictSame(revise(restored, groupOf([0, 0]))[0].turns[0].observation.messages, messages);
});

t.test("a screenshot's file is all that is held of it and of its patches", async (t) => {
  const dir = t.testdir();
  const name = readdirSync(FILES_FIXTURE).find((each) => each.endsWith('.jpeg.gz'));
  const jpeg = gunzipSync(readFileSync(join(FILES_FIXTURE, name)));
  const screenshot = await decodeImage(jpeg);
  const images = [{ start: 0, length: 6, patches: new QwenImageProcessor({}, {}).expand(screenshot)[0] }];
  const { turns, ...episode } = episodeOf(1);
  const turn = { ...turns[0], observation: { instruction: 'go', screenshot }, prompt: { tokens: [5, 5, 5, 5, 5, 5], images } };
  await replayWith([{ ...episode, turns: [turn] }]).save(dir);
  t.strictSame(readdirSync(dir).sort(), [name, 'episodes.jsonl'].sort());
  for (const from of [dir, FILES_FIXTURE]) {
    const restored = created('batch', 'replay');
    await restored.restore(from);
    const [replayed] = revise(restored, groupOf([0, 0]))[0].turns;
    t.strictSame(replayed, turn);
    t.ok(jpeg.equals(fileOf(replayed.observation.screenshot).bytes));
  }
});

t.test('a damaged or newer buffer is refused', async (t) => {
  const root = t.testdir();
  const picture = readdirSync(FIXTURE).find((name) => name.endsWith('.gz'));
  const edit = (change) => (dir) => writeFileSync(join(dir, 'episodes.jsonl'), change(readFileSync(join(dir, 'episodes.jsonl'), 'utf8')));
  const cases = [
    [edit((text) => text.replace('"format":1', '"format":3')), /has format 3/],
    [edit((text) => text.replace(/.*\n$/, '')), /2 of its 3 episodes/],
    [(dir) => rmSync(join(dir, picture)), /ENOENT/],
    [(dir) => writeFileSync(join(dir, picture), 'cut'), /cannot read the replay buffer/],
  ];
  for (const [index, [damage, message]] of cases.entries()) {
    const dir = join(root, `${index}`);
    cpSync(FIXTURE, dir, { recursive: true });
    damage(dir);
    await t.rejects(created('batch', 'replay').restore(dir), { exitCode: 2, message });
  }
});
