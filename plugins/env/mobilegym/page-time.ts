// Gives MobileGym's page a clock that can be skipped ahead, so that a step need not wait for timers and animations.

export interface PageTime {
  /** Lets `Date.now()` run, which has stood still while the page's stores took their first values. */
  release(): void;
  /** Does at once what the page would do in the next `ms`: its timers in their order, and its animations. */
  skip(ms: number): Promise<void>;
}

/**
 * Runs in each document before its own scripts, so it may use nothing outside its body. It leaves a `PageTime` in `window.pageTime`.
 * Timers still fire by themselves; skipping moves every clock of the page ahead. `start` is the date to begin at, null for today's.
 */
export function installPageTime(start: number | null): void {
  /** A page that is still changing after this many frames, as with a playing video, is not waited for. */
  const MAX_FRAMES = 12;
  /** A function that asks for more frames and leaves the document alone is painting a canvas, as the weather's sky does without end. */
  const MAX_REPEATS = 2;
  /** Bounds a chain of timers without delay. */
  const MAX_TIMERS = 1000;
  const DATABASE_MS = 5000;
  const RENDER_MS = 5000;
  const QUIET_MS = 20;
  const realTimeout = window.setTimeout.bind(window);
  const realSleep = (ms: number): Promise<void> => new Promise((resolve) => realTimeout(resolve, ms));
  const realClear = window.clearTimeout.bind(window);
  const realFrame = window.requestAnimationFrame.bind(window);
  const realNow = performance.now.bind(performance);

  let skew = 0;
  const now = (): number => realNow() + skew;
  let epoch = start === null ? Date.now() - now() : undefined;
  performance.now = now;
  Date.now = () => (epoch === undefined ? start! : Math.round(epoch + now()));

  const timers = new Map<number, { due: number; readonly period?: number; readonly run: () => void; handle?: number }>();
  let lastId = 0;
  function arm(id: number): void {
    const timer = timers.get(id)!;
    realClear(timer.handle);
    timer.handle = realTimeout(() => fire(id), timer.due - now());
  }
  function fire(id: number): void {
    const timer = timers.get(id)!;
    timer.due = now() + (timer.period ?? 0);
    if (timer.period === undefined) clear(id);
    else arm(id);
    try {
      timer.run();
    } catch (error) {
      reportError(error);
    }
  }
  function clear(id: number): void {
    realClear(timers.get(id)?.handle);
    timers.delete(id);
  }
  function scheduler(repeats: boolean) {
    return (callback: (...args: unknown[]) => void, delay?: number, ...args: unknown[]): number => {
      const ms = Math.max(0, Number(delay) || 0);
      timers.set(++lastId, { due: now() + ms, period: repeats ? ms : undefined, run: () => callback(...args) });
      arm(lastId);
      return lastId;
    };
  }
  Object.assign(window, { setTimeout: scheduler(false), setInterval: scheduler(true), clearTimeout: clear, clearInterval: clear });

  let changes = 0;
  /** How often each function has asked for a frame since the document last changed. */
  const asked = new Map<FrameRequestCallback, number>();
  const changed = (): void => (changes++, asked.clear());
  new MutationObserver(changed).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  addEventListener('scroll', changed, true);
  window.requestAnimationFrame = (callback) => {
    asked.set(callback, (asked.get(callback) ?? 0) + 1);
    if (asked.get(callback)! <= MAX_REPEATS) changes++;
    return realFrame((time) => callback(time + skew));
  };

  let transactions = 0;
  const { transaction } = IDBDatabase.prototype;
  IDBDatabase.prototype.transaction = function (...args) {
    const opened = transaction.apply(this, args);
    transactions++;
    for (const event of ['complete', 'abort']) opened.addEventListener(event, () => transactions--);
    return opened;
  };

  // React renders in slices, and sends itself a message for each.
  let messages = 0;
  const { postMessage } = MessagePort.prototype;
  MessagePort.prototype.postMessage = function (...args: unknown[]) {
    messages++;
    Reflect.apply(postMessage, this, args);
  };

  /** A task of the lowest priority runs when the page has nothing else to do, which under an endless animation may be never. */
  async function rendered(): Promise<void> {
    const { scheduler: tasks } = window as unknown as { scheduler: { postTask(run: () => boolean, options: object): Promise<boolean> } };
    const lowest = tasks.postTask(() => true, { priority: 'background' });
    for (let before = -1, limit = realNow() + RENDER_MS; before !== messages && realNow() < limit; ) {
      before = messages;
      if (await Promise.race([lowest, realSleep(QUIET_MS)])) return;
    }
  }

  async function idle(): Promise<void> {
    for (const limit = realNow() + DATABASE_MS; ; await realSleep(2)) {
      await rendered();
      if (transactions === 0 || realNow() > limit) return;
    }
  }

  /** Says whether there were any. Their end events come with the next frame. */
  function finishAnimations(withinMs: number): boolean {
    const ending = document.getAnimations().filter(({ playState, effect, currentTime }) => {
      return playState === 'running' && Number(effect?.getComputedTiming().endTime) - Number(currentTime) <= withinMs;
    });
    for (const animation of ending) animation.finish();
    return ending.length > 0;
  }

  function jumpTo(time: number): void {
    skew += Math.max(0, time - now());
    for (const id of timers.keys()) arm(id);
  }

  let drawn = -1;
  async function frame(): Promise<void> {
    drawn = changes;
    await new Promise(realFrame);
    await idle();
  }

  async function skip(ms: number): Promise<void> {
    await idle();
    const horizon = now() + ms;
    for (let frames = 0, fired = 0; fired < MAX_TIMERS; fired++) {
      for (; frames < MAX_FRAMES && (finishAnimations(ms) || drawn !== changes); frames++) await frame();
      const [next] = [...timers].filter(([, { due }]) => due <= horizon).sort(([, a], [, b]) => a.due - b.due);
      if (!next) break;
      jumpTo(next[1].due);
      fire(next[0]);
      await idle();
    }
    jumpTo(horizon);
    if (finishAnimations(ms) || drawn !== changes) await frame();
  }

  const pageTime: PageTime = { release: () => void (epoch ??= start! - now()), skip };
  Object.assign(window, { pageTime });
}
