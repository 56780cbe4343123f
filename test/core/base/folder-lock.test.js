import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { isFolderLocked, lockFolder, withLock } from '#core/base/folder-lock.js';

t.test('a folder has one holder at a time, and a copy of it has none', async (t) => {
  const root = t.testdir({ run: {} });
  const [dir, copy] = [join(root, 'run'), join(root, 'copy')];
  const release = lockFolder(dir);
  t.throws(() => lockFolder(dir), { exitCode: 2, message: /is in use by process/ });
  cpSync(dir, copy, { recursive: true });
  t.same([dir, copy].map(isFolderLocked), [true, false]);
  release();
  t.same(readdirSync(dir), []);
});

t.test('work under one name takes turns, even after a failure, and another name does not wait', async (t) => {
  const dir = t.testdir();
  const events = [];
  const work = (name, label) =>
    withLock(join(dir, name), async () => {
      events.push(`+${label}`);
      await sleep(5);
      events.push(`-${label}`);
      if (label === 1) throw new Error('failed');
    });
  const results = await Promise.allSettled([work('a', 1), work('a', 2), work('b', 3)]);
  t.same(events, ['+1', '+3', '-1', '-3', '+2', '-2']);
  t.same([results.map(({ status }) => status), readdirSync(dir)], [['rejected', 'fulfilled', 'fulfilled'], []]);
});
