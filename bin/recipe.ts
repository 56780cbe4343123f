#!/usr/bin/env node
import { CommanderError } from 'commander';
import { RecipeError } from '../core/errors.js';
import { withoutPasswords } from '../core/passwords.js';
import { program } from './program.js';

const USAGE_ERROR = 2;

// A reader such as `head` may close the pipe early. A run then goes on, and still cleans up after itself.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  } else {
    console.error(error instanceof RecipeError ? withoutPasswords(error.message).replace(/(?![\n\t])\p{Cc}/gu, '\ufffd') : error);
    process.exitCode = error instanceof RecipeError ? error.exitCode : 1;
  }
}
