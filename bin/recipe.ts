#!/usr/bin/env node
// The `recipe` command: it runs a verb, and turns an error into a message and an exit code. Each verb has a file of its name here.
import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import { RecipeError } from '../core/base/errors.js';
import { errorWithoutSecrets } from '../core/base/secrets.js';
import { program } from './program.js';
import { guardStreams } from './streams.js';

const USAGE_ERROR = 2;
/** Milliseconds for what a plugin is still writing or sending when the command has ended. */
const LINGER = 2000;

function report(error: unknown): void {
  const text = error instanceof RecipeError ? errorWithoutSecrets(error.message) : errorWithoutSecrets(inspect(error), true);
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

// A timer or a socket that a plugin has left open would keep the process alive for ever.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((written) => stream.write('', written))));
setTimeout(() => process.exit(), LINGER).unref();
