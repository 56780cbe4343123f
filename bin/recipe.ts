#!/usr/bin/env node
import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import { RecipeError } from '../core/errors.js';
import { errorWithoutPasswords } from '../core/passwords.js';
import { program } from './program.js';
import { guardStreams } from './streams.js';

const USAGE_ERROR = 2;

function report(error: unknown): void {
  const text = error instanceof RecipeError ? errorWithoutPasswords(error.message) : errorWithoutPasswords(inspect(error), true);
  console.error(text.replace(/(?![\n\t])\p{Cc}/gu, '\ufffd'));
  process.exitCode = error instanceof RecipeError ? error.exitCode : 1;
}

guardStreams();
// Node's own report of a stray error would not pass through the streams. While other code listens, the error is its to handle.
process.on('uncaughtException', (error) => {
  if (process.listenerCount('uncaughtException') > 1) return;
  report(error);
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  else report(error);
}
