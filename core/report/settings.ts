// What a run was: its departures from the paper, how it differs from the others, and the tasks that it generated.
import { namedLeaves } from '../leaves.js';
import { spread } from '../run/episodes.js';
import { generatedFile } from '../run/generated.js';
import { readLines } from '../run/metrics-file.js';
import { counted } from '../run/text.js';
import type { Task } from '../train/types.js';
import { folded, html, section, tableOf, type Content } from './html.js';
import type { RunView } from './read.js';

const SHOWN_TASKS = 25;
const SHOWN_CHARACTERS = 500;

function shown(value: unknown): Content {
  if (value === undefined) return '–';
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return html`<code>${text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text}</code>`;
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

export function configsSection(runs: readonly RunView[]): Content {
  if (runs.length < 2) return undefined;
  const configs = runs.map(({ config }) => new Map(namedLeaves({ ...config, paper: undefined }, '')));
  const keys = [...new Set(configs.flatMap((config) => [...config.keys()]))];
  const differing = keys.filter((key) => new Set(configs.map((config) => JSON.stringify(config.get(key)))).size > 1);
  const rows = differing.map((key) => [key, ...configs.map((config) => shown(config.get(key)))]);
  const table = tableOf(['setting', ...runs.map(({ label }) => label)], rows);
  return section('configs', 'How the configs differ', rows.length > 0 ? table : html`<p class="note">They are the same.</p>`);
}

export function generatedSection(runs: readonly RunView[]): Content {
  const parts = runs.flatMap(({ dir, label, summary }) =>
    summary.stages.flatMap(({ name }) => {
      const tasks = readLines<Task>(generatedFile(dir, name));
      const rows = spread(tasks, SHOWN_TASKS).map(({ template, data }) => [template, shown(data)]);
      const title = `${runs.length > 1 ? `${label}, ` : ''}stage ${name}: ${rows.length} of ${counted(tasks.length, 'task')}`;
      return rows.length > 0 ? [folded(title, tableOf(['template', 'data'], rows), runs.length === 1)] : [];
    }),
  );
  return parts.length > 0 && section('generated', 'Generated tasks', parts);
}
