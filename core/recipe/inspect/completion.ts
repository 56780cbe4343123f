// The shell's side of completion: the scripts for bash and zsh, how they split a line and quote a reply, and the completion of paths. It
// loads no recipe, so it starts quickly.
import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { expandHome } from '../../base/paths.js';
import { isFolder } from '../../config/source.js';

/** A whole word that the one under the cursor may become. One that ends in `=`, `.` or `/` is to be continued. */
export interface Candidate {
  readonly word: string;
  readonly description?: string;
}

/** A command line up to the cursor. */
export interface Line {
  /** Without their quotes. The last is the one being typed, and may be empty. */
  readonly words: readonly string[];
  /** How many characters of the last word bash keeps: it replaces only what follows a word break or an open quote. */
  readonly kept: number;
  readonly openQuote?: string;
}

/** Splits as a shell does, but expands nothing. `breaks` is bash's COMP_WORDBREAKS. */
export function parseLine(text: string, breaks: string = ''): Line {
  const words: string[] = [];
  let word: string | undefined;
  let openQuote: string | undefined;
  let [afterBreak, atQuote] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at]!;
    const isEscape = character === '\\' && (openQuote === undefined || (openQuote === '"' && /["\\$`]/.test(text[at + 1] ?? '')));
    if (isEscape) {
      const next = text[++at] ?? '';
      if (next !== '\n') word = (word ?? '') + next;
    } else if (character === openQuote) {
      openQuote = undefined;
    } else if (openQuote === undefined && /['"]/.test(character)) {
      word ??= '';
      [openQuote, atQuote] = [character, word.length];
    } else if (openQuote === undefined && /\s/.test(character)) {
      if (word !== undefined) words.push(word);
      [word, afterBreak] = [undefined, 0];
    } else {
      word = (word ?? '') + character;
      // Bash leaves an `@` in the text that it replaces.
      if (openQuote === undefined && breaks.includes(character)) afterBreak = word.length - (character === '@' ? 1 : 0);
    }
  }
  return { words: [...words, word ?? ''], kept: openQuote === undefined ? afterBreak : atQuote, openQuote };
}

function isFinished({ word }: Candidate): boolean {
  return !/[=./]$/.test(word);
}

/** Bash inserts a reply as it is, so each is quoted here, and a finished one brings its own space. */
function bashReply(candidate: Candidate, { kept, openQuote }: Line): string {
  const text = candidate.word.slice(kept);
  if (openQuote === "'") return text.replaceAll("'", "'\\''");
  if (openQuote === '"') return text.replace(/["\\$`]/g, '\\$&');
  return text.replace(/[^\p{L}\p{N}_./:=@+,~[\]-]/gu, '\\$&') + (isFinished(candidate) ? ' ' : '');
}

/** For `_describe`, after a mark that says whether a space follows. */
function zshReply(candidate: Candidate): string {
  const description = candidate.description?.replace(/[\s\p{Cc}]+/gu, ' ');
  return `${isFinished(candidate) ? '1' : '0'}${candidate.word.replace(/[\\:]/g, '\\$&')}${description ? `:${description}` : ''}`;
}

const BASH = `_recipe() {
  local reply
  COMPREPLY=()
  while IFS= read -r reply; do
    COMPREPLY+=("$reply")
  done < <("\${COMP_WORDS[0]/#\\~\\//$HOME/}" completion bash --line="\${COMP_LINE:0:COMP_POINT}" --breaks="$COMP_WORDBREAKS" 2>/dev/null)
}
complete -o nospace -F _recipe recipe
`;

const ZSH = `#compdef recipe
_recipe() {
  local -a typed replies finished unfinished
  typed=("\${(@Q)words[1,CURRENT-1]}" "\${(Q)PREFIX}")
  replies=("\${(@f)$("\${typed[1]/#\\~\\//$HOME/}" completion zsh --line="\${(j: :)\${(@qq)typed}}" 2>/dev/null)}")
  finished=(\${\${(M)replies:#1*}#1})
  unfinished=(\${\${(M)replies:#0*}#0})
  _describe recipe finished -- unfinished -S ''
}
if [[ $funcstack[1] == _recipe ]]; then
  _recipe "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _recipe recipe
fi
`;

/** A shell's script only hands the line to `recipe completion <shell> --line`, so it needs no update when recipes or plugins change. */
export const SHELLS = {
  bash: { script: BASH, reply: bashReply },
  zsh: { script: ZSH, reply: zshReply },
} as const;

/** Folders, and the files that `pattern` matches. */
export function pathCandidates(typed: string, pattern: RegExp, cwd: string): Candidate[] {
  const prefix = typed.slice(0, typed.lastIndexOf('/') + 1);
  const folder = resolve(cwd, expandHome(prefix));
  const start = typed.slice(prefix.length);
  const names = isFolder(folder) ? readdirSync(folder).filter((name) => name.startsWith(start) && (start || !name.startsWith('.'))) : [];
  return names.flatMap((name) => {
    if (isFolder(resolve(folder, name))) return { word: `${prefix}${name}/` };
    return pattern.test(name) ? { word: prefix + name } : [];
  });
}
