import { existsSync } from 'node:fs';
import { printable } from '../core/base/display.js';
import { InputError } from '../core/base/errors.js';
import { formatJson } from '../core/config/print.js';
import { ConfigError } from '../core/config/problem.js';
import { differences, differencesText, type Row } from '../core/recipe/inspect/diff.js';
import { paperText } from '../core/recipe/inspect/paper.js';
import { openSubject, type Subject, type SubjectOptions } from '../core/recipe/inspect/subject.js';
import { inRunDirectory } from '../core/recipe/run-directory.js';
import { builtins } from '../plugins/index.js';

interface Flags extends Pick<SubjectOptions, 'dialect'> {
  readonly paper?: boolean;
  readonly json?: boolean;
}

/** Each config with the overrides that follow it. A sweep's folders have `=` in their names, so what exists is no override. */
function sidesOf(args: readonly string[]): string[][] {
  const sides: string[][] = [];
  for (const word of args) {
    if (sides.length > 0 && /=|^~/.test(word) && !existsSync(word)) sides.at(-1)!.push(word);
    else sides.push([word]);
  }
  return sides;
}

/** Only overrides need a run's own project, so without any, none of its code is run. */
async function open([ref, ...overrides]: readonly string[], { dialect }: Flags, isOverridden: boolean): Promise<Subject> {
  const read = (path: string): Promise<Subject> => openSubject(path, overrides, { plugins: builtins, dialect });
  const subject = await (isOverridden ? inRunDirectory(ref!, { plugins: builtins }, read) : read(ref!));
  // Another person's run can be compared without their plugins and secrets.
  const problems = subject.problems.filter(({ origin }) => !subject.lock || origin?.kind !== 'file');
  if (problems.length > 0) throw new ConfigError(problems);
  return subject;
}

function rowJson({ key, a, b, stages }: Row): string {
  const members = [a && `"a":${formatJson(a)}`, b && `"b":${formatJson(b)}`, stages && `"stages":${JSON.stringify(stages)}`];
  return `{${[`"key":${JSON.stringify(key)}`, ...members].filter(Boolean).join(',')}}`;
}

export default async function diff(args: string[], flags: Flags): Promise<void> {
  const [first, second, third] = sidesOf(args) as [string[], string[]?, string[]?];
  const [ref, ...overrides] = first;
  const surplus = flags.paper ? second : third;
  if (surplus) {
    const takes = flags.paper ? 'diff --paper takes one recipe' : 'diff compares two configs';
    throw new InputError(`${takes}, so ${surplus[0]} is one too many\n  an override is written key=value`);
  }
  const isOverridden = overrides.length > 0 || (second ?? []).length > 1;
  if (flags.paper) {
    const { recipe } = await open(first, flags, isOverridden);
    if (!recipe) throw new InputError(`${ref} is not a recipe, so it names no paper\n  a recipe has the top-level key "recipe: 1"`);
    return console.log(printable(paperText(recipe)));
  }
  if (!second && overrides.length === 0) {
    throw new InputError(`there is nothing to compare ${ref} with\n  add a second recipe or run, some overrides, or --paper`);
  }
  const [a, b] = second ? [first, second] : [[ref!], first];
  const [before, after] = [await open(a, flags, isOverridden), await open(b, flags, isOverridden)];
  if (flags.json) console.log(`[${differences(before, after).map(rowJson).join(',')}]`);
  else console.log(printable(differencesText(before, after, [a.join(' '), b.join(' ')])));
}
