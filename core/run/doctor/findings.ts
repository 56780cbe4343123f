// What the doctor finds, and how it is printed.
import sumBy from 'lodash/sumBy.js';
import { counted, duration } from '../../base/format.js';

/** `fatal`: the run would fail or learn nothing. */
export type Grade = 'ok' | 'warning' | 'fatal';

export interface Finding {
  readonly topic: string;
  readonly grade: Grade;
  /** What was found, then on indented lines the evidence and the remedy. */
  readonly text: string;
}

export function finding(topic: string, grade: Grade, text: string): Finding {
  return { topic, grade, text };
}

export interface StageDiagnosis {
  readonly name: string;
  readonly findings: Finding[];
  /** One rendered prompt and its reply. */
  sample?: string;
  plan?: string;
  seconds?: number;
}

export interface Diagnosis {
  /** Of the recipe as a whole. */
  readonly findings: Finding[];
  readonly stages: StageDiagnosis[];
  /** For a POSIX shell: what starts the servers that the recipe samples from. */
  readonly servers: string[];
}

export function allFindings({ findings, stages }: Diagnosis): Finding[] {
  return [...findings, ...stages.flatMap((stage) => stage.findings)];
}

const MARKS = { ok: 'ok', warning: 'warning', fatal: 'FATAL' } as const;

function findingsText(findings: readonly Finding[], width: number): string {
  const lines = findings.map(({ topic, grade, text }) => {
    const lead = `  ${MARKS[grade].padEnd(9)}${topic.padEnd(width + 2)}`;
    return lead + text.replace(/\n */g, `\n${' '.repeat(lead.length)}`);
  });
  return lines.join('\n');
}

export function diagnosisText(name: string, diagnosis: Diagnosis): string {
  const { findings, stages, servers } = diagnosis;
  const all = allFindings(diagnosis);
  const width = Math.max(...all.map(({ topic }) => topic.length));
  const count = (grade: Finding['grade']): number => all.filter((each) => each.grade === grade).length;
  const label = (stage: string, text: string): string => (stages.length > 1 ? `stage ${stage}, ${text}` : text);
  const isTimed = stages.length > 0 && stages.every(({ seconds }) => seconds !== undefined);
  const time = `estimated time: ${duration(sumBy(stages, ({ seconds }) => seconds ?? 0))}, scaled from the episodes that were played`;
  const verdict = count('fatal') > 0 ? counted(count('fatal'), 'fatal finding') : 'fit to run';
  return [
    `${name}\n${findingsText(findings, width)}`,
    ...stages.map((stage) => `stage ${stage.name}\n${findingsText(stage.findings, width)}`),
    ...stages.flatMap((stage) => (stage.sample ? label(stage.name, stage.sample) : [])).slice(-1),
    ...stages.flatMap((stage) => (stage.plan ? label(stage.name, stage.plan) : [])),
    ...servers.map((command) => `a server for this recipe starts with\n  ${command}`),
    [...(isTimed ? [time] : []), count('warning') > 0 ? `${verdict}, and ${counted(count('warning'), 'warning')}` : verdict].join('\n'),
  ].join('\n\n');
}
