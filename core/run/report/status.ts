// The state of a run at the top of its page: how far it is, when that was written, and whether it can still be believed.
import uniq from 'lodash/uniq.js';
import { counted, duration } from '../../base/format.js';
import { checkpointFolders } from '../checkpoints/checkpoint.js';
import { html, type Content, type Html } from './html.js';
import type { RunView } from './read.js';

export function statusChip(status: string): Html {
  const grade = status === 'completed' ? 'good' : ['running', 'not started'].includes(status) ? '' : 'bad';
  return html`<span class="chip status ${grade}">${status}</span>`;
}

export function timeOfWriting(time: string): Html {
  return html`<time datetime="${time}">written ${time.slice(0, 19).replace('T', ' ')} UTC</time>`;
}

function progressLine({ status, summary: { progress }, stages }: RunView): Content {
  if (!progress) return undefined;
  const { stage, activity, finished, total } = progress;
  const place = stages.size > 1 ? `stage ${stage} (${[...stages.keys()].indexOf(stage) + 1} of ${stages.size})` : `stage ${stage}`;
  const count = total > 0 && html`, ${finished} of ${total} <progress value="${finished}" max="${total}"></progress>`;
  return html`<p class="progress">${status === 'died' ? 'Last in' : 'In'} ${place}: ${activity}${count}</p>`;
}

function deathNotice({ dir, lock }: RunView): Html {
  const step = checkpointFolders(dir).at(-1)?.step;
  const resume = html`<code>recipe run --resume</code>`;
  const saved = step === undefined
    ? html`It has no checkpoint, so ${resume} starts again from the beginning.`
    : html`${resume} goes on from its last checkpoint, of step ${step}.`;
  return html`<p class="caveat"><b>This run has died:</b> it never wrote how it ended, and no process holds its folder.
    ${lock.evaluated ? html`Give the <code>recipe eval</code> command again.` : saved}</p>`;
}

export function runStatus(run: RunView, isAlone: boolean): Html {
  const { label, status, summary, lock, stages } = run;
  const { steps, planned_steps: planned, optimizer_updates: updates, wall_seconds: seconds, written_at: writtenAt, error } = summary;
  const models = uniq([...stages.values()].flatMap(({ policy }) => policy?.model_name ?? [])).join(', ');
  const isShort = status !== 'completed' && planned;
  const taken = isShort ? `${steps.toLocaleString('en-US')} of ${counted(planned, 'step')}` : counted(steps, 'step');
  const facts = [!isAlone && label, lock.scale && `scale ${lock.scale}`, models, taken, counted(updates, 'update'), duration(seconds)];
  const note = html`<span class="note">${facts.filter(Boolean).join(' · ')} · ${timeOfWriting(writtenAt)}</span>`;
  return html`<div class="run ${status}"><p>${statusChip(status)} ${note}</p>
    ${progressLine(run)}${status === 'died' && deathNotice(run)}${status === 'running' && html`<p class="caveat stale" hidden></p>`}
    ${error && html`<pre>${error}</pre>`}</div>`;
}

/** Runs in the page, from its source text. A killed run cannot rewrite its page, so the page itself says when it is too old. */
export function watchAge(): void {
  const STALE_MINUTES = 5;
  const check = (): void => {
    for (const run of Array.from(document.querySelectorAll('.run.running'))) {
      const minutes = Math.floor((Date.now() - Date.parse(run.querySelector('time')!.dateTime)) / 60_000);
      if (minutes < STALE_MINUTES) continue;
      const age = minutes < 120 ? `${minutes} minutes` : `${Math.floor(minutes / 60)} hours`;
      const advice = 'Reload it, or write it again with recipe report. If the time stays the same, the run has died or is stuck.';
      const textContent = `This page is stale: it shows the run as it was ${age} ago. ${advice}`;
      Object.assign(run.querySelector('.stale')!, { hidden: false, textContent });
      Object.assign(run.querySelector('.status')!, { className: 'chip status bad', textContent: 'stale' });
    }
  };
  check();
  setInterval(check, 10_000);
}
