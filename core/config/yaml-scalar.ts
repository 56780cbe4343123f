// The types of YAML 1.1's scalars as OmegaConf reads them: `no` is false, there are no dates, and an exponent needs no point.
import type { Scalar } from './node.js';

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INT = /^[-+]?(?:0b_*[01][01_]*|0x_*[\da-fA-F][\da-fA-F_]*|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/;
const FLOATS = [
  /^[-+]?\d[\d_]*\.[\d_]*(?:[eE][-+]\d+)?$/,
  /^[-+]?\d+(?:_\d+)*(?:\.[\d_]*)?[eE][-+]?\d+$/,
  /^\.\d[\d_]*(?:[eE][-+]\d+)?$/,
  /^[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*$/,
  /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/,
];

function magnitude(text: string): string {
  return text.replace(/^[-+]|_/g, '');
}

function intOf(text: string): bigint {
  const digits = magnitude(text).replace(/^0(?=\d)/, '0o');
  const size = digits.split(':').reduce((total, part) => total * 60n + BigInt(part), 0n);
  return text.startsWith('-') ? -size : size;
}

function floatOf(text: string): number {
  const digits = magnitude(text).replace(/^\.inf$/i, 'Infinity');
  const size = digits.split(':').reduceRight((total, part, i, parts) => total + Number(part) * 60 ** (parts.length - 1 - i), 0);
  return text.startsWith('-') ? -size : size;
}

/** What an unquoted scalar means. */
export function plainScalar(text: string): Scalar {
  if (/^[-+.\d]/.test(text)) {
    if (INT.test(text)) return intOf(text);
    return FLOATS.some((pattern) => pattern.test(text)) ? floatOf(text) : text;
  }
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  return FALSE.test(text) ? false : text;
}

/** A scalar under a standard tag such as `!!float`; undefined when the tag is another, or the text does not fit it. */
export function taggedScalar(tag: string, text: string): Scalar | undefined {
  const plain = plainScalar(tag === 'bool' ? text.toLowerCase() : text);
  switch (tag) {
    case 'str':
      return text;
    case 'null':
      return null;
    case 'bool':
      return typeof plain === 'boolean' ? plain : undefined;
    case 'int':
      return typeof plain === 'bigint' ? plain : undefined;
    case 'float':
      return typeof plain === 'number' || !Number.isNaN(floatOf(text)) ? floatOf(text) : undefined;
    default:
      return undefined;
  }
}
