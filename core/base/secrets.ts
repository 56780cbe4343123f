// The one place that hides secrets in text. Errors, the command's two streams and the JSON files of a run all pass through it.
// A secret is known by its place, as in a URL, or by its value, as that of an environment variable.
import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { unescape } from 'node:querystring';
import { tryParseJson } from './json.js';

export const HIDDEN_SECRET = '***';

/** A whole word of a name, so that `HF_TOKEN` and `apiKey` count, and `MAX_TOKENS` does not. */
const SECRET_WORD =
  /(?:^|_)(?:\w*(?:token|secret|password|passwd|apikey)|key|pass|passphrase|pat|auth|authorization|credentials?|cookie|dsn)(?:_|$)/i;
/** The endings that leave no doubt, unlike those of `SORT_KEY` and `eos_token`. */
const CREDENTIAL = [
  'password|passwd|passphrase|secret|authorization',
  '(?:api|access|secret|private)[_-]?key',
  '(?:access|auth|api|bearer|hf|hub|session|refresh)[_-]?token',
].join('|');
const CREDENTIAL_KEY = new RegExp(`(?:${CREDENTIAL})$`, 'i');
const CREDENTIAL_VARIABLE = new RegExp(`(?:${CREDENTIAL}|token|_pass)(?:_\\d+)?$`, 'i');

const USER = String.raw`(?:\$\{[^}\s]*\}|(?!\$\{)[^\s/:[]){0,200}`;
/** One character of an address, which ends where the next begins. */
const SAME_URL = String.raw`(?:(?!://)\S)`;
const PARAMETER = String.raw`(?:[\w.-]{0,40}(?:token|secret|password|passwd|signature|credentials?|(?:api|access|secret)key)|` +
  String.raw`(?:[\w.-]{0,40}[_.-])?(?:key|sig|pass|pwd|auth|authorization|jwt))`;

/** Each matches what comes before a secret, and the secret. An interpolation in its place is none. */
const URL_PLACES = [
  // A password may hold / ? # and @. Digits in its place are a port, but for Redis, whose path is only a number.
  String.raw`((?<!file)://(?::|(?<=rediss?://)${USER}:|${USER}:(?!\d{1,5}(?![\w@])[/?#,;'")])))(?!\$\{)${SAME_URL}{1,2000}(?=@)`,
  // It may also hold spaces, where what follows the colon can be neither a port nor the rest of a sentence.
  String.raw`((?<!file)://(?::|${USER}:(?!\d{1,5}\b|port\b|\s)))(?!\$\{)(?:(?!://)[^\n@]){1,100}(?:@${SAME_URL}{0,100})?(?=@)`,
  // A web address with a user and no password has a token there.
  String.raw`(\bhttps?://)(?!\$\{)[^\s/:@?#]+(?=@(?![^\s/@]*:\*{3}@))`,
  String.raw`([?&#;]${PARAMETER}=(?<=://\S{1,2000}))(?!\$\{)[^\s&#'"\\]+`,
].map((source) => new RegExp(source, 'gi'));

/** As in the override `reward.api_key=…`. A placeholder in a hint is no secret. */
const ASSIGNMENT = new RegExp(String.raw`((?:${CREDENTIAL})=['"]?)(?![$…<]|\?{3}|null\b)(?:(?<=')[^'\n]+(?=')|[^\s&'"\\]+)`, 'gi');

/** Fields by which a run finds its model, tasks and files again. */
const IDENTIFIERS = new Set(['name', 'id', 'task', 'template', 'dir', 'revision', 'sha256', 'base_model_name_or_path']);
/** A record's own fields that hold a message or a command's words. Anything deeper may be a task's data, and a URL there stays. */
const MESSAGES = new Set(['error', 'message', 'warnings', 'overrides']);

/** What configs have used as secrets: the names of variables, and values that were written out. */
const noted = { variables: new Set<string>(), values: new Set<string>() };

export function namesSecret(name: string): boolean {
  return SECRET_WORD.test(name.replace(/(?<=[a-z])(?=[A-Z])|-/g, '_'));
}

/** False for what ordinary text holds too: something short, a word, a number, or a tokenizer's special token. */
function isDistinctive(value: string): boolean {
  return value.length >= 6 && !/^(?:[A-Z]?[a-z]{1,8}|[\d.]{1,8}|<.*>|\[.*\]|\*+)$/.test(value);
}

/** For where the place leaves doubt: one word, no special token or placeholder, of letters and digits, or long and of both cases. */
export function looksSecret(value: string): boolean {
  const isMixed = /\d/.test(value) ? /[a-z]/i.test(value) : value.length >= 24 && /[a-z]/.test(value) && /[A-Z]/.test(value);
  return isMixed && /^[^\s<[{]\S{7,}$/.test(value);
}

/** True for a key such as `api_key` with a value that is more than a placeholder. A bare `token` is as often a piece of text. */
export function isCredential(key: string, value: string): boolean {
  return CREDENTIAL_KEY.test(key) ? isDistinctive(value) : /^token$/i.test(key) && looksSecret(value);
}

export function noteSecretVariable(name: string): void {
  noted.variables.add(name);
}

export function noteSecretValue(value: string): void {
  noted.values.add(value);
}

/** `isSecret` is asked about what stands in each secret's place. */
export function withoutUrlSecrets(text: string, isSecret: (value: string) => boolean = () => true): string {
  const hide = (all: string, before: string): string => (isSecret(all.slice(before.length)) ? before + HIDDEN_SECRET : all);
  return text.includes('://') ? URL_PLACES.reduce((shown, place) => shown.replace(place, hide), text) : text;
}

/** The passwords of the URLs in a text, where they can be told from other text. */
export function passwordsIn(text: string): string[] {
  if (!text.includes('://')) return [];
  const found = URL_PLACES.slice(0, 2).flatMap((place) => [...text.matchAll(place)].map(([all, before]) => all.slice(before!.length)));
  return [...found, ...found.map((password) => unescape(password))].filter(isDistinctive);
}

function isSecretVariable(name: string, value: string): boolean {
  if (noted.variables.has(name)) return true;
  const looksRandom = value.length >= 12 && /\d/.test(value) && /^\S*[a-z]\S*$/i.test(value) && !value.includes('://');
  // A path says where a secret is kept, as in GOOGLE_APPLICATION_CREDENTIALS.
  return (CREDENTIAL_VARIABLE.test(name) || (looksRandom && namesSecret(name))) && !(isAbsolute(value) && existsSync(value));
}

/** The names of the environment's secrets, by their values, where those can be told from other text. */
export function secretVariables(): Map<string, string> {
  const secrets = Object.entries(process.env).filter(([name, value = '']) => isDistinctive(value.trim()) && isSecretVariable(name, value));
  return new Map(secrets.map(([name, value]) => [value!, name]));
}

/** A regular expression's source for any of the texts. The longest is tried first, since one may hold another. */
export function anyOf(texts: Iterable<string>): string {
  const sorted = [...new Set(texts)].sort((a, b) => b.length - a.length);
  return sorted.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|') || '(?!)';
}

/** Hides each known value, also where a URL or JSON has escaped it. */
function valueHider(): (text: string) => string {
  const passwords = Object.values(process.env).flatMap((value = '') => passwordsIn(value));
  const values = [...secretVariables().keys(), ...noted.values, ...passwords].map((value) => value.trim());
  // By way of bytes, since `encodeURIComponent` throws on half a surrogate pair.
  const escaped = values.flatMap((value) => [JSON.stringify(value).slice(1, -1), encodeURIComponent(Buffer.from(value).toString())]);
  const pattern = new RegExp(anyOf([...values, ...escaped]), 'g');
  return (text) => text.replace(pattern, HIDDEN_SECRET);
}

function withoutPlaces(text: string): string {
  return withoutUrlSecrets(text).replace(ASSIGNMENT, `$1${HIDDEN_SECRET}`);
}

/** `withoutSecrets` for many texts: it looks through the environment once. */
export function secretHider(): (text: string) => string {
  const hide = valueHider();
  return (text) => withoutPlaces(hide(text));
}

/** Text for a reader, with every secret in it hidden. */
export function withoutSecrets(text: string): string {
  return secretHider()(text);
}

/**
 * An error's text, in which a secret is hidden even if it is a plain word. This program's own messages can hold only those that the config
 * read; an error of other code, `isForeign`, can hold any of the environment's.
 */
export function errorWithoutSecrets(text: string, isForeign: boolean = false): string {
  const isWord = (name: string, value: string): boolean =>
    noted.variables.has(name) ? value.length >= 4 : isForeign && CREDENTIAL_VARIABLE.test(name) && /^(?:[a-z]{6,}|\d{8})$/i.test(value);
  const words = Object.entries(process.env).flatMap(([name, value = '']) => (isWord(name, value.trim()) ? [value.trim()] : []));
  return withoutSecrets(text).replace(new RegExp(`(?<![a-z\\d])(?:${anyOf(words)})(?![a-z\\d])`, 'g'), HIDDEN_SECRET);
}

/** For `JSON.stringify` of a record that goes into a file. */
export function secretReplacer(): (this: object, key: string, value: unknown) => unknown {
  const hide = valueHider();
  const message = (value: unknown): unknown => (typeof value === 'string' ? withoutPlaces(hide(value)) : value);
  const records = new Set<unknown>();
  return function (key, value) {
    // The first call has the whole. A sweep's points and groups are records too.
    if (key === '') for (const record of [value, Object(value).points, Object(value).groups].flat()) records.add(record);
    if (MESSAGES.has(key) && records.has(this)) return Array.isArray(value) ? value.map(message) : message(value);
    return typeof value === 'string' && !IDENTIFIERS.has(key) ? hide(value) : value;
  };
}

/** Records as a file would hold them. */
export function hiddenRecords<T extends object>(records: readonly T[]): T[] {
  const replacer = secretReplacer();
  return records.map((record) => JSON.parse(JSON.stringify(record, replacer)) as T);
}

/** Like `withoutSecrets`, but JSON stays JSON: only its strings change. */
export function outputWithoutSecrets(text: string): string {
  if (!/^\s*[[{]/.test(text) || tryParseJson(text) === undefined) return withoutSecrets(text);
  const hide = secretHider();
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (literal) => {
    const value = JSON.parse(literal) as string;
    const shown = hide(value);
    return shown === value ? literal : JSON.stringify(shown);
  });
}

/** Has all that is written to one of a process's standard streams pass through `outputWithoutSecrets`. */
export function hideSecretsIn(stream: NodeJS.WriteStream): void {
  const write = stream.write.bind(stream) as (chunk: unknown, ...rest: unknown[]) => boolean;
  stream.write = (chunk: unknown, ...rest: unknown[]): boolean => {
    const text = chunk instanceof Uint8Array ? Buffer.from(chunk).toString() : chunk;
    const shown = typeof text === 'string' ? outputWithoutSecrets(text) : text;
    // Bytes may end within a character, which decoding would spoil.
    return write(shown === text ? chunk : shown, ...rest);
  };
}
