// What a run was: its departures from the paper, how it differs from the others, and the tasks that it generated.
import groupBy from 'lodash/groupBy.js';
import omit from 'lodash/omit.js';
import range from 'lodash/range.js';
import uniq from 'lodash/uniq.js';
import { counted } from '../../base/format.js';
import { namedLeaves } from '../../base/json.js';
import { hiddenRecords } from '../../base/secrets.js';
import { readLines } from '../../base/versioned.js';
import { abridge } from '../../config/problem.js';
import type { Task } from '../../plugin/domain.js';
import { SEVERAL } from '../../plugin/slots.js';
import { generatedFile } from '../folder/generated-tasks.js';
import { alignedStages } from './comparison.js';
import { smallPrint } from './figure-columns.js';
import { folded, html, section, tableOf, type Content } from './html.js';
import type { Config, RunView } from './read.js';

const SHOWN_TASKS = 25;
const SHOWN_CHARACTERS = 500;

function shown(value: unknown): Content {
  if (value === undefined) return '–';
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return html`<code>${abridge(text, SHOWN_CHARACTERS)}</code>`;
}

export function departuresSection(runs: readonly RunView[]): Content {
  const parts = runs.flatMap(({ label, summary, config, lock: { changes = [] } }) => {
    const rows = summary.paper_differences.map(({ key, value, expected }) => [key, shown(value), shown(expected)]);
    const reasons = config.paper?.departures ?? [];
    const changed = changes.map(({ key, value, expected, step }) => [key, step, shown(expected), shown(value)]);
    if (rows.length + reasons.length + changed.length === 0) return [];
    const content = [
      rows.length > 0 && tableOf(['setting', 'here', 'in the paper'], rows),
      reasons.length > 0 &&
        html`<p class="caption">On purpose, at every scale</p><ul>${reasons.map((reason) => html`<li>${reason}</li>`)}</ul>`,
      changed.length > 0 && tableOf(['changed during the run', 'after step', 'from', 'to'], changed),
    ];
    return [runs.length > 1 ? folded(label, content) : content];
  });
  return parts.length > 0 && section('departures', 'Departures from the paper', parts);
}

/** A slot with several plugins counts as the list of their names, whose order matters, and as each one's options. */
function settingsIn(config: Config): Map<string, unknown> {
  const members = SEVERAL.map((slot): [string, unknown] => [slot, Object.keys(config[slot] ?? {})]);
  const leaves = namedLeaves(config, '').filter(([, value]) => JSON.stringify(value) !== '{}');
  return new Map([...leaves, ...members]);
}

/** Whole stages are compared, and a difference that several have is one row. */
function differenceRows(runs: readonly RunView[], ignored: readonly string[]): Content[][] {
  const stages = alignedStages(runs).flatMap((stage) => {
    const configs = runs.map((run) => run.stages.get(stage.nameIn(run) ?? '')).map((config) => config && settingsIn(omit(config, ignored)));
    return configs.filter(Boolean).length > 1 ? [{ title: stage.title, configs }] : [];
  });
  const found = stages.flatMap(({ title, configs }) => {
    const present = configs.filter((config) => config !== undefined);
    const keys = uniq(present.flatMap((config) => [...config.keys()]));
    const differing = keys.filter((key) => uniq(present.map((config) => JSON.stringify(config.get(key)))).length > 1);
    return differing.map((key) => ({ title, key, values: configs.map((config) => config?.get(key)) }));
  });
  return Object.values(groupBy(found, ({ key, values }) => JSON.stringify([key, values]))).map((alike) => {
    const [{ key, values }, titles] = [alike[0]!, alike.map(({ title }) => title)];
    if (titles.length === stages.length) return [key, ...values.map(shown)];
    return [titles.length === 1 ? `stages.${titles[0]}.${key}` : [key, smallPrint(`in stages ${titles.join(', ')}`)], ...values.map(shown)];
  });
}

/** `runs` has one run for each setting of a sweep, so its seed says nothing. */
export function configsSection(runs: readonly RunView[]): Content {
  if (runs.length < 2) return undefined;
  const rowOf = (name: string, values: readonly unknown[]): Content[][] =>
    uniq(values.map((value) => JSON.stringify(value))).length > 1 ? [[name, ...values.map(shown)]] : [];
  const rows = [
    ...rowOf('stages', runs.map(({ stages }) => [...stages.keys()])),
    ...rowOf('evaluated weights', runs.map(({ lock }) => lock.evaluated)),
    ...rowOf('branched from', runs.map(({ lock }) => lock.branched_from)),
    ...differenceRows(runs, runs.every(({ sweep }) => sweep) ? ['seed'] : []),
  ];
  const table = tableOf(['setting', ...runs.map(({ label }) => label)], rows);
  return section('configs', 'How the configs differ', rows.length > 0 ? table : html`<p class="note">They are the same.</p>`);
}

export function generatedSection(runs: readonly RunView[]): Content {
  const parts = runs.flatMap(({ dir, label, summary }) =>
    summary.stages.flatMap(({ name }) => {
      const tasks = readLines<Task>(generatedFile(dir, name));
      const count = Math.min(tasks.length, SHOWN_TASKS);
      const spaced = range(count).map((index) => tasks[Math.floor((index * tasks.length) / count)]!);
      const table = tableOf(['template', 'data'], hiddenRecords(spaced).map(({ template, data }) => [template, shown(data)]));
      const title = `${runs.length > 1 ? `${label}, ` : ''}stage ${name}: ${count} of ${counted(tasks.length, 'task')}`;
      return count > 0 ? [folded(title, table, runs.length === 1)] : [];
    }),
  );
  return parts.length > 0 && section('generated', 'Generated tasks', parts);
}
