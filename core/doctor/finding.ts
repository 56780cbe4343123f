/** `fatal`: the run would fail or learn nothing. */
export type Grade = 'ok' | 'warning' | 'fatal';

export interface Finding {
  readonly topic: string;
  readonly grade: Grade;
  /** What was found, then on indented lines the evidence and the remedy. */
  readonly text: string;
}

export interface StageExam {
  readonly name: string;
  readonly findings: Finding[];
  /** One rendered prompt and its reply. */
  sample?: string;
  plan?: string;
  seconds?: number;
}

export interface Exam {
  /** Of the recipe as a whole. */
  readonly findings: Finding[];
  readonly stages: StageExam[];
  /** For a POSIX shell: what starts the servers that the recipe samples from. */
  readonly servers: string[];
}

export function allFindings({ findings, stages }: Exam): Finding[] {
  return [...findings, ...stages.flatMap((stage) => stage.findings)];
}
