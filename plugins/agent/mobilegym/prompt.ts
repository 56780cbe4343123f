import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, messageOf, type Action } from 'recipe-rl';

/** The words around the screenshots. */
export interface Wording {
  readonly system: string;
  /** What stands before the instruction, in the first turn. */
  readonly task: string;
  /** What stands before and after the step's number, in later turns. */
  readonly step: readonly [string, string];
}

export const LABELS = { task: '[Task] ', step: ['[Step ', '] '] } as const;

const LINES: Partial<Record<Action['type'], string>> = {
  tap: '{"action": "CLICK", "point": [x, y]} taps.',
  double_tap: '{"action": "DOUBLE_TAP", "point": [x, y]} taps twice.',
  long_press: '{"action": "LONGPRESS", "point": [x, y]} presses and holds.',
  swipe: '{"action": "SWIPE", "point1": [x, y], "point2": [x, y]} moves a finger from the first point to the second.',
  drag: '{"action": "DRAG", "point1": [x, y], "point2": [x, y]} holds at the first point, then moves to the second.',
  type: '{"action": "TYPE", "value": "text"} types into the field that has the focus.',
  enter: '{"action": "ENTER"} presses the enter key.',
  back: '{"action": "BACK"} goes back.',
  home: '{"action": "HOME"} shows the home screen.',
  recent: '{"action": "RECENT"} shows the recent apps.',
  open_app: '{"action": "AWAKE", "value": "name"} opens an app.',
  wait: '{"action": "WAIT", "value": seconds} waits.',
  answer: '{"action": "ANSWER", "value": "text"} gives the answer to a question.',
};

/** The actions that a prompt can offer, besides ending the episode. */
export const OFFERED = Object.keys(LINES) as Action['type'][];

/** Our own words, for those of the actions that are given. */
export function englishWording(actions: readonly Action['type'][]): Wording {
  const system = `You operate a phone for a user. Each turn shows the screen as it is now; answer with the one action to take next.
A point is [x, y], each from 0 to 1000, counted from the top left corner.

${actions.flatMap((type) => LINES[type] ?? []).join('\n')}
{"action": "COMPLETE"} says that the task is finished.
{"action": "ABORT"} says that it cannot be done.

Put your reasoning between <THINK> and </THINK>, then the action between <ANSWER> and </ANSWER>.`;
  return { system, ...LABELS };
}

/** The paper's words, from the source of the agent in a checkout of MobileGym. */
export function checkoutWording(root: string): Wording {
  const file = join(root, 'bench_env', 'agent', 'generic_v2.py');
  try {
    const source = readFileSync(file, 'utf8').replaceAll('\r\n', '\n');
    const system = /SYSTEM_PROMPT[^=\n]*= """([^\\]*?)"""/.exec(source)?.[1];
    const task = /user_text = f"(.*)\{self\._task\}"/.exec(source)?.[1];
    const [, before, after] = /user_text = f"(.*)\{step_num\}(.*)"/.exec(source) ?? [];
    if (!system || task === undefined || before === undefined) throw new Error('it is not laid out as in v0.1.0');
    const text = (literal: string): string => JSON.parse(`"${literal}"`) as string;
    return { system, task: text(task), step: [text(before), text(after!)] };
  } catch (error) {
    const hint = 'set it to a checkout of MobileGym, or to null for a prompt in English';
    throw new InputError(`agent.prompt_from: cannot read the prompt in ${file}: ${messageOf(error)}\n  ${hint}`);
  }
}
