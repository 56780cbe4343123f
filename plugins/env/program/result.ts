// What a program's last line of output says: `{"reward": 0.5}`, `{"answer": "…"}`, or any other text, which is an answer.
import type { Json } from 'recipe-rl';
import { abridge, isJsonObject, shapeFault, shapes, tryParseJson } from 'recipe-rl/experimental';
import { depthOf, LIMITS } from 'recipe-rl/plugins/shared/endpoint/call.js';
import { KEPT_OUTPUT } from './processes.js';

export interface Result {
  readonly reward?: number;
  readonly success?: boolean;
  readonly answer?: string;
  /** The line's other fields. */
  readonly facts: Readonly<Record<string, Json>>;
}

const SHAPE = shapes.record({}, { reward: shapes.number, success: shapes.flag });
/** Also as Python prints a dict, and Node an object. */
const NAMES_A_FIELD = /^\{.*\b(reward|answer)["']?\s*:/;

/** What a program may print of a tool call's arguments: each text in them, and each part of them as JSON. */
export function textsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [String(value)];
  return [JSON.stringify(value), ...Object.values(value).flatMap(textsIn)];
}

/** JSON that is parsed and printed again may be spaced otherwise. */
const unspaced = (text: string): string => text.replace(/\s/g, '');

/** `replies` are the model's: a program that prints one as its answer must not let the model name its own reward. Throws the fault. */
export function resultOf(output: string, replies: readonly string[]): Result {
  if (output === '') throw new Error('printed nothing: its last line must be {"reward": 0.5}, or an answer');
  const printed = output.trimEnd();
  const start = printed.lastIndexOf('\n') + 1;
  if (start === 0 && output.length >= KEPT_OUTPUT) throw new Error(`printed a last line of more than ${KEPT_OUTPUT} characters`);
  const line = printed.slice(start).trim();
  if (replies.some((reply) => unspaced(reply).includes(unspaced(line)))) return { answer: line, facts: {} };

  const refuse = (fault: string): never => {
    throw new Error(`gave ${abridge(line, 200)}, ${fault}`);
  };
  const value = depthOf(line) > LIMITS.depth ? undefined : tryParseJson(line);
  if (value === undefined && NAMES_A_FIELD.test(line)) refuse(`which is not JSON, or nests more than ${LIMITS.depth} levels deep`);
  if (!isJsonObject(value) || !('reward' in value || 'answer' in value)) return { answer: line, facts: {} };
  const { reward, success, answer, ...facts } = value as Record<string, Json>;
  const fault = shapeFault(SHAPE, value) ?? (Math.abs(reward as number) === Infinity && 'reward is not finite');
  if (fault) refuse(`in which ${fault}`);
  return {
    reward: reward as number | undefined,
    success: success === undefined ? undefined : Boolean(success),
    answer: answer === undefined || typeof answer === 'string' ? answer : answer === null ? '' : JSON.stringify(answer),
    facts,
  };
}
