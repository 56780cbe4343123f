// Gives the value of an answer's tokens, by the precedence of school mathematics. It never goes back, and its depth is bounded.
import { FUNCTIONS, GREEK, Unreadable } from './latex.js';
import * as numbers from './numbers.js';
import { collection, combine, constant, membersOf, relation, variable, word, type Scalar, type Side, type Value } from './values.js';

const { add, divide, exact, multiply, power, ONE, CONSTANTS } = numbers;

const DEEPEST = 32;
const DIGIT = /^\d$/;
const FUNCTION = new RegExp(`^\\\\(?:${FUNCTIONS})$`);
const LETTER = new RegExp(`^(?:(?!π)\\p{L}|\\\\(?:${GREEK}))$`, 'u');
const OPENING = /^(?:[\dπ([{⌊⌈]|\\(?:frac|binom|sqrt|matrix))$/;
const NAME = /^[("]?[a-zA-Z\\\p{Script=Greek}]+(?:_\{[^{}]*\})?(?:\([a-z,]+\)|(?:,[a-z])+)?\)?$/u;
/** Text after a number that changes or hedges it. Its spaces are gone, and "or" has become a comma. */
const NO_UNIT = /^"(?:[ap]\.?m\.?$|squared$|cubed$|halves|thirds|(?:four|fif|six|seven|eigh|nin|ten)ths|,|\(or)/i;
const DEGREE = constant(divide(CONSTANTS.get('π')!, exact(180)));

function negated(value: Value): Value {
  if (value.kind === 'word') return word(`-${value.word}`);
  return value.kind === 'scalar' ? { ...value, at: value.at.map((x) => x.neg()) } : times(constant(ONE.neg()), value);
}

function times(factor: Value, value: Value): Value {
  if (value.kind !== 'collection' || value.brackets !== 'matrix') return combine(multiply, factor, value);
  return collection('matrix', value.items.map((item) => times(factor, item)));
}

class Evaluator {
  private at = 0;
  private depth = 0;
  /** Within a function's argument, 30° is π/6. Elsewhere the sign is a unit. */
  private functions = 0;
  private bars = 0;

  constructor(private readonly tokens: readonly string[]) {}

  whole(): Value {
    const items = this.list();
    if (this.at < this.tokens.length) throw new Unreadable();
    return items.length === 1 ? items[0]! : collection('', items);
  }

  private get next(): string {
    return this.tokens[this.at] ?? '';
  }

  private take(...wanted: string[]): string | undefined {
    return wanted.includes(this.next) ? this.tokens[this.at++] : undefined;
  }

  private expect(...wanted: string[]): string {
    const token = this.take(...wanted);
    if (token === undefined) throw new Unreadable();
    return token;
  }

  private separated(separator: string, item: () => Value): Value[] {
    const items = [item()];
    while (this.take(separator)) items.push(item());
    return items;
  }

  private list(): Value[] {
    return this.separated(',', () => this.relation());
  }

  private relation(): Value {
    const [sides, signs]: [Side[], string[]] = [[], []];
    for (;;) {
      const start = this.at;
      const parts = this.separated('∪', () => this.ratio());
      const value = parts.length === 1 ? parts[0]! : collection('{}', parts.flatMap(membersOf));
      const isConstant = value.kind === 'scalar' && value.at.length === 1;
      sides.push({ value, isName: !isConstant && NAME.test(this.tokens.slice(start, this.at).join('')) });
      const sign = this.take(...'=≈≠<≤>≥∈');
      if (!sign) return relation(sides, signs);
      signs.push('<>'.includes(sign) && this.take('=') ? (sign === '<' ? '≤' : '≥') : sign);
    }
  }

  private ratio(): Value {
    const terms = this.separated(':', () => this.sum());
    return terms.length === 1 ? terms[0]! : terms.length === 2 ? combine(divide, terms[0]!, terms[1]) : collection(':', terms);
  }

  private sum(): Value {
    let value = this.product();
    while (this.next === '+' || this.next === '-') value = combine(add, value, this.product());
    return value;
  }

  private product(): Value {
    let value = this.signed();
    for (;;) {
      if (this.take('*')) value = times(value, this.signed());
      else if (this.take('/')) value = combine(divide, value, this.signed());
      else if (this.startsFactor() || FUNCTION.test(this.next)) value = times(value, this.factor());
      else if (!this.skipUnit()) return value;
    }
  }

  private startsFactor(): boolean {
    return OPENING.test(this.next) || LETTER.test(this.next) || (this.next === '|' && this.bars === 0);
  }

  /** Such as `\text{ m}/\text{s}^2`. Text with a figure in it is no unit. */
  private skipUnit(): boolean {
    if (!/^"\D*$/.test(this.next) || NO_UNIT.test(this.next)) return false;
    this.at++;
    if (this.take('^')) this.group();
    if (this.tokens[this.at + 1]?.startsWith('"')) this.take('/', '*');
    if (this.startsFactor()) throw new Unreadable();
    return true;
  }

  private signed(): Value {
    let isNegative = false;
    while (this.next === '+' || this.next === '-') isNegative = isNegative !== (this.tokens[this.at++] === '-');
    return isNegative ? negated(this.factor()) : this.factor();
  }

  private factor(): Value {
    if (++this.depth > DEEPEST) throw new Unreadable();
    let value = this.atom();
    for (let sign; (sign = this.take('^', '!', '%', '°')); ) {
      if (sign === '^') value = combine(power, value, this.group());
      else if (sign === '%') value = { ...combine(divide, value, constant(exact(100))), written: 'percent' };
      else if (sign === '°') value = this.functions > 0 ? times(DEGREE, value) : value;
      else if (this.next === '!') throw new Unreadable();
      else value = combine(numbers.factorial, value);
    }
    this.depth--;
    return value;
  }

  private group(open = '{', close = '}'): Value {
    this.expect(open);
    const value = this.relation();
    this.expect(close);
    return value;
  }

  /** The tokens of a subscript, which is part of a name or a numeral's base. */
  private subscript(): string {
    const start = this.at;
    if (this.take('_')) this.group();
    return this.tokens.slice(start, this.at).join('');
  }

  private digits(): string {
    const start = this.at;
    while (DIGIT.test(this.next)) this.at++;
    return this.tokens.slice(start, this.at).join('');
  }

  private number(): Scalar {
    const whole = this.digits();
    if (this.take('.')) {
      const fraction = this.digits();
      const repeating = this.take('\\overline') && this.expect('{') && this.digits();
      if (repeating && this.expect('}')) return constant(exact(`0${whole}.${fraction}(${repeating})`));
      if (whole + fraction === '') throw new Unreadable();
      return { ...constant(exact(`0${whole}.${fraction}0`)), written: 'decimal' };
    }
    const base = this.subscript();
    if (base) return { ...constant(exact(whole)), base };
    const isMixed = /^\\frac\{\d+\}\{\d+\}(?!\^)/.test(this.tokens.slice(this.at).join(''));
    return isMixed ? combine(add, constant(exact(whole)), this.atom()) : constant(exact(whole));
  }

  /** `\sin 2x \cos x` is sin(2x) cos(x). `\log` has the base 10. */
  private application(): Value {
    const name = this.tokens[this.at++]!.slice(1).replace('arc', 'a');
    const base = this.take('_') ? this.group() : constant(name === 'log' ? exact(10) : CONSTANTS.get('e')!);
    const isInverse = /^(?:sin|cos|tan|cot|sec|csc)\^\{-1\}/.test(name + this.tokens.slice(this.at, this.at + 5).join(''));
    const exponent = this.take('^') && this.group();
    this.functions++;
    const isBracketed = this.next === '(';
    let argument = isBracketed ? this.group('(', ')') : this.signed();
    while (!isBracketed && this.startsFactor()) argument = times(argument, this.factor());
    this.functions--;
    const of = (called: string, x: Value): Value => combine((each) => numbers.apply(called as numbers.FunctionName, each), x);
    if (isInverse) return of(`a${name}`, argument);
    const isLogarithm = name === 'log' || name === 'ln';
    const plain = name === 'exp' ? combine(power, base, argument) : of(isLogarithm ? 'log' : name, argument);
    const value = isLogarithm ? combine(divide, plain, of('log', base)) : plain;
    return exponent ? combine(power, value, exponent) : value;
  }

  private braced(item: () => Value): Value {
    const items: Value[] = [];
    for (this.expect('{'); !this.take('}'); ) items.push(item());
    return collection('matrix', items);
  }

  private set(): Value {
    const isBuilt = LETTER.test(this.next) && ['|', ':'].includes(this.tokens[this.at + 1]!);
    if (isBuilt) this.at += 2;
    const items = this.next === '\\}' ? [] : this.list();
    this.expect('\\}');
    return collection('{}', items);
  }

  private atom(): Value {
    const token = this.next;
    if (DIGIT.test(token) || token === '.') return this.number();
    if (FUNCTION.test(token)) return this.application();
    if (token === '{') return this.group();
    if (token === '⌊') return combine(numbers.floor, this.group('⌊', '⌋'));
    if (token === '⌈') return combine((x) => numbers.floor(x.neg()).neg(), this.group('⌈', '⌉'));
    this.at++;
    if (token === 'π' || LETTER.test(token)) {
      const name = token + this.subscript();
      return CONSTANTS.has(name) ? constant(CONSTANTS.get(name)!) : variable(name);
    }
    switch (token) {
      case '\\frac':
        return combine(divide, this.group(), this.group());
      case '\\binom':
        return combine(numbers.binomial, this.group(), this.group());
      case '\\sqrt':
        return combine(numbers.root, this.group(), this.group());
      case '\\matrix':
        return this.braced(() => this.braced(() => this.group()));
      case '\\{':
        return this.set();
      case '(':
      case '[': {
        const items = this.list();
        const brackets = token + this.expect(')', ']');
        return items.length === 1 ? items[0]! : collection(brackets, items);
      }
      case '|': {
        this.bars++;
        const value = combine(numbers.absolute, this.sum());
        this.bars--;
        this.expect('|');
        return value;
      }
      case '∅':
        return collection('{}', []);
      case '∞':
        return word(token);
      case '"mathbbR':
        return collection('()', [word('-∞'), word('∞')]);
      default:
        if (token.startsWith('"')) return word(token.toLowerCase());
        throw new Unreadable();
    }
  }
}

/** An answer with ± is the list of both its readings. */
export function valueOf(tokens: readonly string[]): Value {
  if (!tokens.includes('±') && !tokens.includes('∓')) return new Evaluator(tokens).whole();
  const reading = (upper: string, lower: string): Value => valueOf(tokens.map((token) => token.replace('±', upper).replace('∓', lower)));
  return collection('', [reading('+', '-'), reading('-', '+')].flatMap(membersOf));
}
