// Opens reports in a browser, and writes run folders for them without training anything.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import { stringify } from 'yaml';
import { EpisodeStore, evaluationName } from '#core/run/folder/episodes.js';
import { reportOf } from '#core/run/report/page.js';
import { readRuns } from '#core/run/report/read.js';
import { outcomeOf } from '#core/train/evaluation.js';
import { compare, summarize } from '#core/train/figures.js';
import { launchBrowser } from '#plugins/shared/browser/launch.js';

/** `trouble` collects the page's errors, and what it tried to fetch. */
export async function reportPage(t) {
  const { browser, close } = await launchBrowser();
  t.teardown(close);
  const page = await browser.newPage();
  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('console', (message) => trouble.push(message.text()));
  page.on('request', (request) => /^data:|\.html$/.test(request.url()) || trouble.push(request.url()));
  const open = (path) => page.goto(pathToFileURL(path).href);
  return {
    page,
    trouble,
    open,
    async show(...dirs) {
      writeFileSync(`${dirs[0]}.html`, await reportOf(readRuns(dirs)));
      await open(`${dirs[0]}.html`);
    },
    texts: (selector) => page.$$eval(selector, (found) => found.map(({ textContent }) => textContent.replace(/\s+/g, ' ').trim())),
    /** The cells of each row. A cell's lines are joined by " / ". */
    rows: (selector) =>
      page.$$eval(`${selector} tbody tr`, (found) =>
        found.map((row) =>
          [...row.cells].map((cell) => {
            const parts = [...(cell.querySelector('div') ?? cell).childNodes].map(({ textContent }) => textContent.trim());
            return parts.filter(Boolean).join(' / ');
          }),
        ),
      ),
    /** What the viewer says of the last episode that it shows, by name. */
    reasons: () =>
      page.$$eval('article:last-child .why dt', (found) => found.map((name) => `${name.textContent}: ${name.nextSibling.textContent}`)),
  };
}

/** An episode of one turn. A `reward` of null masks it. */
export function episodeOf(id, reward, { template = 'only', data = {}, screenshot, score, ...rest } = {}) {
  const success = reward === 1;
  const turn = {
    observation: { instruction: `do ${id}`, screenshot },
    prompt: { tokens: [], images: [] },
    reply: { text: 'done', tokens: [], finish: 'end' },
    action: { type: 'done' },
  };
  return {
    ...{ task: { id, template, maxSteps: 1, data }, group: 0, rollout: 0, turns: [turn], ending: 'done' },
    verdict: { goal: success, progress: reward ?? 0, sideEffects: [] },
    ...(reward === null ? { error: 'the judge is down' } : { score: { value: reward, success, terms: {}, ...score } }),
    ...rest,
  };
}

export const episodesOf = (rewards) => rewards.map((reward, index) => episodeOf(`t${index}`, reward));

const chat = { decode: () => 'a prompt' };

/**
 * `stages` maps a name to `{lines, before, after, periodic, keys, setting}`: what each step's metrics have besides the usual, the
 * episodes of its evaluations (`before` may name an earlier stage), its own sections of the config, and fields of its evaluations.
 */
export async function writeRun(dir, stages, { config = {}, summary = {}, keep = 256 } = {}) {
  mkdirSync(dir, { recursive: true });
  const store = new EpisodeStore(dir);
  const [metrics, made] = [[], []];
  for (const [name, { lines = [], before, after, periodic = [], setting, learnsFrom }] of Object.entries(stages)) {
    const evaluate = async (when, episodes, earlier) => {
      const [file, outcomes] = [evaluationName(name, when), episodes.map(outcomeOf)];
      await store.writeEvaluation(file, episodes, keep, chat, earlier);
      store.writeLines(`${file}.outcomes`, outcomes);
      const split = typeof when === 'number' ? 'validation' : 'test';
      return { ...summarize(outcomes), split, left_out: 0, trained_on: 0, protocol: 'usual', ...setting };
    };
    for (const [index, line] of lines.entries()) {
      const usual = { success_rate: 0.5, reward_mean: 0.5, loss: 1, episodes: 4, endings: { done: 4 } };
      metrics.push({ format: 1, step: metrics.length + 1, stage: name, stage_step: index + 1, ...usual, ...line });
    }
    const origin = typeof before === 'string' ? before : name;
    const evaluations = { before: null, after: null, gain: null, periodic: [] };
    if (origin !== name) evaluations.before = { ...made.find((stage) => stage.name === origin).eval.before, measured_in: origin };
    else if (before) evaluations.before = await evaluate('before', before);
    for (const [step, episodes] of periodic) evaluations.periodic.push({ step, ...(await evaluate(step, episodes)) });
    if (after) evaluations.after = await evaluate('after', after, evaluationName(origin, 'before'));
    if (before && after) evaluations.gain = compare(stages[origin].before.map(outcomeOf), after.map(outcomeOf));
    const counts = { steps: lines.length, optimizer_updates: lines.length };
    made.push({ name, learns_from: learnsFrom, ...counts, checkpoint: null, best: null, eval: evaluations });
  }
  const steps = sumBy(made, 'steps');
  const whole = {
    ...{ format: 2, recipe: 'made', status: 'completed', written_at: new Date().toISOString(), headline: 'success_rate' },
    ...{ steps, planned_steps: steps, optimizer_updates: steps, wall_seconds: 1, best: null, eval: made.at(-1).eval, stages: made },
    ...{ paper_differences: [], warnings: [], ...summary },
  };
  const own = Object.fromEntries(Object.entries(stages).map(([name, { keys = {} }]) => [name, keys]));
  writeFileSync(join(dir, 'recipe.lock.yaml'), stringify({ recipe: 1, lock: { format: 1 }, ...config, stages: own }));
  writeFileSync(join(dir, 'summary.json'), JSON.stringify(whole));
  writeFileSync(join(dir, 'metrics.jsonl'), metrics.map((line) => `${JSON.stringify(line)}\n`).join(''));
  return dir;
}

export const stepsOf = (count, line = {}) => range(count).map(() => line);
