/** `name(key='text', …)`. It is read, never evaluated. */
export interface Call {
  readonly name: string;
  readonly args: ReadonlyMap<string, string>;
}

/** The value is a Python string: raw or not, in single or triple quotes. */
const ARGUMENT = /(\w+)\s*=\s*([rR]?)('''|"""|'|")((?:(?!\3)[^\\]|\\.)*)\3\s*(?:,\s*|(?=\)))/sy;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"', '\n': '' };

/** As Python reads a string: an escape that it does not know keeps its backslash. */
function unescaped(text: string): string {
  return text.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/gs, (whole, code: string) => {
    return code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? whole);
  });
}

export function quoted(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r')}'`;
}

function wellFormedCalls(text: string): Call[] | undefined {
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const calls: Call[] = [];
  while (at < text.length) {
    const name = take(/(?:\w+\.)*([a-z_]\w*)\s*\(\s*/iy)?.[1];
    if (!name) return undefined;
    const args = new Map<string, string>();
    while (!take(/\)\s*/y)) {
      const argument = take(ARGUMENT);
      if (!argument || args.has(argument[1]!)) return undefined;
      const [, key, isRaw, , value] = argument;
      args.set(key!, isRaw ? value! : unescaped(value!));
    }
    calls.push({ name, args });
  }
  return calls;
}

/** The calls after a reply's last `Action:`. One at the start of a line wins, so that typed text may hold that word. */
export function callsIn(reply: string): Call[] | undefined {
  const parts = reply.split(/^Action:/m.test(reply) ? /^Action:/m : 'Action:');
  if (parts.length < 2) return undefined;
  // As in UI-TARS's parser, a spelt end token is dropped, and the last bracket may be missing.
  const written = parts.at(-1)!.trim().replace(/\[EOS\]$/, '').trimEnd();
  const text = written.endsWith(')') ? written : `${written})`;
  // UI-TARS often leaves the apostrophes in its text unescaped. What looks like the end of a call is never taken for text.
  const [, name, content] = /^(type|finished)\(content='((?:(?!'\)).)*)'\)$/s.exec(text) ?? [];
  return wellFormedCalls(text) ?? (name ? [{ name, args: new Map([['content', unescaped(content!)]]) }] : undefined);
}
