// One episode on an OpenEnv server. Each step's reward goes to its turn, and their sum is the verdict's score.
import { RecipeError, type Action, type EnvSession, type Observation, type ToolCall } from 'recipe-rl';
import { isJsonObject, type JsonObject } from 'recipe-rl/experimental';
import { refusalOf } from 'recipe-rl/plugins/env/shared/tool-results.js';
import type { OpenEnvOptions } from 'recipe-rl/schemas';
import { observationText, type Controls } from './controls.js';
import type { OpenEnvServer } from './server.js';
import { OpenEnvError } from './socket.js';
import type { Start } from './tasks.js';

/** A reward may be null or a boolean. */
function stepResult(answer: JsonObject): { observation: JsonObject; reward: number; done: boolean } {
  const { observation, reward = null, done } = answer;
  if (isJsonObject(observation) && (reward === null || typeof reward === 'boolean' || Number.isFinite(reward))) {
    return { observation, reward: Number(reward), done: done === true };
  }
  throw new RecipeError(`the OpenEnv server gave no observation and reward: ${JSON.stringify(answer).slice(0, 200)}`);
}

/** Pydantic's findings, such as `guess: Field required`. */
function invalidActionText({ errors }: JsonObject): string {
  const findings = (Array.isArray(errors) ? errors : []).map(({ loc = [], msg }) => `${[loc].flat().join('.')}: ${msg}`);
  return `Error: ${findings.join('; ') || 'the action is not valid'}`;
}

export async function openSession(server: OpenEnvServer, controls: Controls, start: Start, options: OpenEnvOptions): Promise<EnvSession> {
  const { tools } = controls;
  const [socket, opening] = await server.session('reset', { ...(options.reset as Start['reset']), ...start.reset });
  let [score, done] = [0, false];
  let first: Observation;
  try {
    const text = observationText(stepResult(opening).observation, options.observation_fields);
    const content = [options.instruction, start.prompt, text].filter(Boolean).join('\n\n');
    first = { instruction: content, messages: [{ role: 'user', content }], ...(tools.length > 0 && { tools }) };
  } catch (error) {
    await server.release(socket);
    throw error;
  }

  /** An action that the server finds invalid is the model's mistake, and it is told. Any other error is the env's. */
  async function take(call: ToolCall): Promise<{ text: string; reward: number }> {
    try {
      const result = stepResult(await socket.request('step', controls.actionOf(call)));
      [score, done] = [score + result.reward, result.done];
      return { text: controls.textOf(result.observation), reward: result.reward };
    } catch (error) {
      if (!(error instanceof OpenEnvError && error.data.code === 'VALIDATION_ERROR')) throw error;
      return { text: invalidActionText(error.data), reward: 0 };
    }
  }

  async function step(action: Action): ReturnType<EnvSession['step']> {
    if (action.type === 'reply') {
      const { text, reward } = await take({ name: 'reply', arguments: action.text });
      return { observation: { ...first, text }, over: done, reward };
    }
    const results: string[] = [];
    let reward = 0;
    for (const call of action.type === 'tools' ? action.calls : []) {
      const refusal = done ? 'Error: the episode is over' : refusalOf(call, tools);
      const taken = refusal === undefined ? await take(call) : { text: refusal, reward: 0 };
      results.push(taken.text);
      reward += taken.reward;
    }
    return { observation: { ...first, results }, over: done, reward };
  }

  return {
    first,
    step,
    async verdict() {
      // Ten rewards of 0.1 add up to a little less than 1.
      const goal = score >= options.success_from - 1e-9;
      return { goal, progress: Number(goal), sideEffects: [], score, facts: { done } };
    },
    close: () => server.release(socket),
  };
}
