// Puts the sections of `report.html` together: one file that loads nothing, made from run folders alone.
import { createHash } from 'node:crypto';
import groupBy from 'lodash/groupBy.js';
import uniq from 'lodash/uniq.js';
import { counted } from '../../base/format.js';
import { representatives, settingsOf } from './comparison.js';
import { configsSection, departuresSection, generatedSection } from './configs.js';
import { curvesSection, endingsSection } from './curves.js';
import { viewerData, type PictureCache, type ViewerData } from './episode-selection.js';
import { folded, Html, html, section, type Content } from './html.js';
import { OPENING } from './output.js';
import type { RunView } from './read.js';
import { resultSection } from './results.js';
import { runStatus, timeOfWriting, watchAge } from './status.js';
import { STYLE } from './style.js';
import { tasksSection } from './task-tables.js';
import { viewer } from './viewer.js';

export { viewerData };
export { writeReport } from './output.js';
export { readRuns } from './read.js';

const SCRIPT = [watchAge, viewer].map((part) => `(${part.toString().replaceAll('\r', '')})();`).join('\n');
/** The page can load nothing, and run no script but its own. */
const POLICY =
  "default-src 'none'; img-src data:; style-src 'unsafe-inline'; " +
  `script-src 'sha256-${createHash('sha256').update(SCRIPT).digest('base64')}'`;

const OPEN_WARNINGS = 4;

function caveat(runs: readonly RunView[]): Content {
  const counts = runs.map(({ summary }) => summary.paper_differences.length).filter((count) => count > 0);
  const subject = runs.length > 1 ? `the settings of ${counts.length} of these runs` : counted(counts[0] ?? 0, 'setting');
  const link = html`<a href="#departures">${subject}</a>`;
  return counts.length > 0 && html`<p class="caveat"><b>Not a reproduction:</b> the paper differs in ${link}.</p>`;
}

function warningsSection(runs: readonly RunView[]): Content {
  const raised = groupBy(runs.flatMap(({ label, summary }) => summary.warnings.map((text) => ({ label, text }))), 'text');
  const warnings = Object.entries(raised).map(([text, by]) => {
    return html`<pre>${by.length < runs.length && `${by.map(({ label }) => label).join(', ')}: `}${text}</pre>`;
  });
  const list = runs.length > 1 ? folded(counted(warnings.length, 'warning'), warnings, warnings.length <= OPEN_WARNINGS) : warnings;
  return warnings.length > 0 && section('warnings', 'Warnings', list);
}

function episodesSection(data: ViewerData): Content {
  const json = new Html(JSON.stringify(data).replaceAll('<', '\\u003c'));
  const frame = html`<p class="note" id="extent"></p><div class="viewer"><div><select id="collection" aria-label="episodes"></select>
    <select id="filter" aria-label="filter"></select><div id="scenes"></div></div>
    <div id="scene"></div></div><script id="data" type="application/json">${json}</script>`;
  return data.collections.length > 0 && section('episodes', 'Episodes', frame);
}

/** One page that needs nothing else. */
export async function reportOf(runs: readonly RunView[], cache: PictureCache = new Map()): Promise<string> {
  return pageOf(runs, await viewerData(runs, cache));
}

/** The same with episodes that were read earlier. It waits for nothing, so a process that is exiting can call it. */
export function pageOf(runs: readonly RunView[], episodes: ViewerData): string {
  const title = uniq(runs.map(({ summary }) => summary.recipe)).join(', ');
  const papers = uniq(runs.flatMap(({ config }) => config.paper?.title ?? [])).join('; ');
  const settings = settingsOf(runs);
  // A sweep's table of points has the others.
  const listed = runs.filter(({ sweep, status }) => !sweep || status === 'running' || status === 'died');
  const states = listed.map((run) => runStatus(run, runs.length === 1 && !run.sweep));
  const sections = [
    resultSection(runs, settings),
    configsSection(representatives(settings)),
    warningsSection(runs),
    episodesSection(episodes),
    curvesSection(runs, settings),
    endingsSection(runs),
    tasksSection(runs, settings),
    generatedSection(runs),
    departuresSection(runs),
  ];
  const sweepTime = listed.length < runs.length && html`<p class="note">${timeOfWriting(new Date().toISOString())}</p>`;
  return html`${new Html(OPENING)}<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${POLICY}"><title>${title}</title><style>${new Html(STYLE)}</style></head>
<body><header><h1>${title}</h1><p class="note">${papers}</p>${sweepTime}${states}${caveat(runs)}</header>
<main>${sections}</main><script>${new Html(SCRIPT)}</script></body></html>
`.text;
}
