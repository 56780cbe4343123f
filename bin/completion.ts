// `recipe completion`: prints a shell's script, and answers it at each Tab with the words that may follow.
import type { Command, Option } from 'commander';
import { RecipeError } from '../core/base/errors.js';
import { parseLine, pathCandidates, SHELLS, type Candidate } from '../core/recipe/inspect/completion.js';

interface Flags {
  readonly line?: string;
  readonly breaks?: string;
}

/** The words after a verb, up to the one being typed. */
interface Typed {
  readonly positional: readonly string[];
  readonly dialect?: 'nemo-rl';
  /** The flag whose value is being typed. */
  readonly waiting?: Option;
}

const ANY_FILE = /./;
const CONFIG_FILE = /\.ya?ml$/i;

function optionNamed(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short }) => flag === long || flag === short);
}

function readWords(command: Command, words: readonly string[]): Typed {
  const positional: string[] = [];
  let waiting: Option | undefined;
  for (const word of words) {
    if (!waiting && !word.startsWith('-')) positional.push(word);
    const option = waiting ? undefined : optionNamed(command, word);
    waiting = option?.required ? option : undefined;
  }
  return { positional, waiting, dialect: /--dialect[ =]nemo-rl/.test(words.join(' ')) ? 'nemo-rl' : undefined };
}

function choicesOrFiles(choices: readonly string[] | undefined, current: string, cwd: string): Candidate[] {
  return choices?.map((word) => ({ word })) ?? pathCandidates(current, ANY_FILE, cwd);
}

function flagsOf(command: Command): Candidate[] {
  const options = command.createHelp().visibleOptions(command);
  return options.flatMap(({ long, description }) => (long ? { word: long, description } : []));
}

async function recipes(current: string, cwd: string): Promise<Candidate[]> {
  const { listProject } = await import('../core/recipe/list.js');
  const listing = await listProject(cwd, []).catch(() => undefined);
  const names = (listing?.recipes ?? []).map(({ name, title }) => ({ word: name, description: title }));
  // Folders would crowd the names out of an empty word's list.
  const paths = pathCandidates(current, CONFIG_FILE, cwd).filter(({ word }) => current !== '' || !word.endsWith('/'));
  return [...names, ...paths];
}

/** `words` are a recipe and what follows it. An override that does not parse is left out, with all the others. */
async function keys(words: readonly string[], current: string, isKey: boolean, { dialect }: Typed, cwd: string): Promise<Candidate[]> {
  const [{ KeyCompleter }, { openSubject }, { builtins }] = await Promise.all([
    import('../core/recipe/inspect/key-completion.js'),
    import('../core/recipe/inspect/subject.js'),
    import('../plugins/index.js'),
  ]);
  const [ref, ...rest] = words;
  const options = { plugins: builtins, cwd, dialect };
  // A sweep counts as its first point.
  const overrides = rest.filter((word) => /=|^~/.test(word)).map((word) => word.replace(/^([^=]+=[\w.-]+),.*/, '$1'));
  const subject = await openSubject(ref!, overrides, options).catch(() => openSubject(ref!, [], options));
  const completer = new KeyCompleter(subject, cwd);
  return isKey ? completer.keys(current, '') : completer.override(current);
}

async function argumentsOf(command: Command, typed: Typed, current: string, cwd: string): Promise<Candidate[]> {
  const { positional } = typed;
  const declared = command.registeredArguments;
  const argument = declared[positional.length] ?? (declared.at(-1)?.variadic ? declared.at(-1) : undefined);
  if (!argument) return [];
  const name = argument.name();
  if (name === 'recipe') return recipes(current, cwd);
  if (name === 'key' || name === 'overrides') return keys(positional, current, name === 'key', typed, cwd);
  if (name !== 'other') return choicesOrFiles(argument.argChoices, current, cwd);
  // A second recipe, or an override of the one before it.
  const last = positional.findLastIndex((word) => !/=|^~/.test(word));
  const overrides = current === '' && last === 0 ? [] : await keys(positional.slice(Math.max(0, last)), current, false, typed, cwd);
  return [...(last > 0 ? [] : await recipes(current, cwd)), ...overrides];
}

async function allCandidates(program: Command, [verb, ...words]: readonly string[], current: string, cwd: string): Promise<Candidate[]> {
  if (verb === undefined || (verb === 'help' && words.length === 0)) {
    if (current.startsWith('-')) return flagsOf(program);
    return program.commands.map((command) => ({ word: command.name(), description: command.description() }));
  }
  const command = program.commands.find((each) => each.name() === verb);
  if (!command) return [];
  const typed = readWords(command, words);
  if (typed.waiting) return choicesOrFiles(typed.waiting.argChoices, current, cwd);
  if (!current.startsWith('-')) return argumentsOf(command, typed, current, cwd);
  const [, flag, value] = /^(--[\w-]+)=(.*)/.exec(current) ?? [];
  if (flag === undefined) return flagsOf(command);
  return choicesOrFiles(optionNamed(command, flag)?.argChoices, value!, cwd).map(({ word }) => ({ word: `${flag}=${word}` }));
}

/** What the last of `words` may become. The verbs, flags and arguments are those that the program declares. */
async function complete(program: Command, words: readonly string[], cwd: string): Promise<Candidate[]> {
  const current = words.at(-1)!;
  const candidates = await allCandidates(program, words.slice(1, -1), current, cwd).catch((error: unknown) => {
    // A recipe that cannot be read has nothing to offer, and a prompt is no place for its errors.
    if (error instanceof RecipeError) return [];
    throw error;
  });
  const fitting = candidates.filter(({ word }) => word.startsWith(current) && !/\p{Cc}/u.test(word));
  return [...new Map(fitting.map((candidate) => [candidate.word, candidate])).values()];
}

export default async function completion([name]: string[], { line: text, breaks }: Flags, command: Command): Promise<void> {
  const shell = SHELLS[name as keyof typeof SHELLS];
  if (text === undefined) return void process.stdout.write(shell.script);
  const line = parseLine(text, breaks);
  const candidates = await complete(command.parent!, line.words, process.cwd());
  process.stdout.write(candidates.map((candidate) => `${shell.reply(candidate, line)}\n`).join(''));
}
