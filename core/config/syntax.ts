import { createRequire } from 'node:module';
import type * as Yaml from 'yaml';
import type { ParsedNode, YAMLError } from 'yaml';
import { LIMITS } from './limits.js';
import { abridge } from './problem.js';

export const ODD_SPACE = /[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]/;
export const ODD_SPACE_HINT = 'this line has a non-breaking or invisible space: replace it with an ordinary one';
export const CURLY_HINT = 'curly quotes do not quote in YAML: use straight ones, " or \'';

export interface Syntax {
  readonly contents: ParsedNode | null;
  readonly error?: { readonly offset: number; readonly message: string; readonly hint?: string };
  /** The length of the text that offsets refer to. */
  readonly end: number;
  position(offset: number): { readonly line: number; readonly column: number };
}

/** Deeper than any block that a config can open. */
const PADDING = ' '.repeat(4 * LIMITS.depth);

/** Characters that may be parsed again to repair indentation. */
const REPAIR_BUDGET = 2 ** 20;

let library: typeof Yaml | undefined;

/** Loaded on first use: simple files do without it. */
export function yamlLibrary(): typeof Yaml {
  return (library ??= createRequire(import.meta.url)('yaml') as typeof Yaml);
}

function explain(error: YAMLError, text: string): { message: string; hint?: string } {
  const message = `invalid YAML: ${abridge(error.message)}`;
  const end = text.indexOf('\n', error.pos[1]);
  const lines = text.slice(text.lastIndexOf('\n', error.pos[0] - 1) + 1, end < 0 ? undefined : end);
  if (error.code === 'TAB_AS_INDENT' || /^ *\t/m.test(lines)) return { message, hint: 'indent with spaces, not tabs' };
  if (/^```/m.test(lines)) return { message, hint: 'remove the Markdown code fence (```) around the YAML' };
  if (ODD_SPACE.test(lines)) return { message, hint: ODD_SPACE_HINT };
  if (/[“”‘’]/.test(lines)) return { message, hint: CURLY_HINT };
  if (/[[{]/.test(lines.split('${')[0]!) && lines.includes('${')) {
    return { message, hint: "inside [ ] or { }, an interpolation needs quotes: '${key}'" };
  }
  return { message };
}

/** Where the line starts that continues a quoted scalar or a flow collection with too little indentation, if that may be the error. */
function underIndentedLine({ message, pos: [offset] }: YAMLError, text: string): number | undefined {
  if (/^Flow \w+ in block collection must be sufficiently indented/.test(message)) {
    return offset < text.length ? text.lastIndexOf('\n', offset - 1) + 1 : undefined;
  }
  const gap = /^Missing closing .quote/.test(message) ? /^\s*\n(?=.*\S)/.exec(text.slice(offset)) : null;
  return gap ? offset + gap[0].length : undefined;
}

function parseOnce(text: string, padded: ReadonlySet<number>): Syntax & { readonly fault?: YAMLError } {
  const { Composer, Lexer, LineCounter, Parser } = yamlLibrary();
  const lines = new LineCounter();
  lines.addNewLine(0);
  const position: Syntax['position'] = (offset) => {
    const { line, col } = lines.linePos(offset);
    return { line, column: Math.max(1, col - (padded.has(line) ? PADDING.length : 0)) };
  };
  const refusal = (error: Syntax['error']): Syntax => ({ contents: null, error, end: text.length, position });

  // The parser keeps its own stack, so depth can be checked before the composer recurses.
  const parser = new Parser(lines.addNewLine);
  const tokens: Yaml.CST.Token[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > LIMITS.depth + 2) {
      return refusal({ offset: parser.offset, message: `this is nested deeper than the limit of ${LIMITS.depth} levels` });
    }
  }
  tokens.push(...parser.end());

  // The library's check for duplicate keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', merge: false, uniqueKeys: false, resolveKnownTags: false });
  const [document, second] = composer.compose(tokens, true, text.length);
  const fault = document!.errors.find(({ message }) => !message.startsWith('Comments must be separated'));
  if (fault) return { ...refusal({ offset: fault.pos[0], ...explain(fault, text) }), fault };
  if (!second) return { contents: document!.contents, end: text.length, position };
  const message = 'a config file holds one YAML document, and a second starts here';
  return refusal({ offset: second.range[0], message, hint: 'remove the --- line' });
}

/**
 * The library parses YAML 1.2. Files written for PyYAML may break two of its rules: a comment needs a space before it, and the
 * further lines of a quoted scalar or a flow collection must be indented. Such lines are indented, and the text is parsed again.
 */
export function parseSyntax(text: string): Syntax {
  const first = parseOnce(text, new Set());
  const padded = new Set<number>();
  let attempt = first;
  for (let spent = 0; attempt.fault; spent += text.length) {
    const start = underIndentedLine(attempt.fault, text);
    if (start === undefined || spent > REPAIR_BUDGET || padded.has(attempt.position(start).line)) return first;
    padded.add(attempt.position(start).line);
    text = text.slice(0, start) + PADDING + text.slice(start);
    attempt = parseOnce(text, padded);
  }
  return attempt;
}
