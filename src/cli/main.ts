import { CommanderError } from 'commander';
import { messageOf } from '../values/errors.ts';
import { spellBooleans } from './go-flags.ts';
import { InputError } from './input-error.ts';
import { createProgram } from './program.ts';

// A reader that has seen enough, such as `head`, must not turn into a crash or change the verdict.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') fail(error);
});

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
    return;
  }
  if (process.env.THYRA_DEBUG) console.error(error);
  else console.error(error instanceof InputError ? error.message : `error: ${messageOf(error)}`);
  process.exitCode = 2;
}

try {
  const words = process.argv.slice(2);
  const program = await createProgram(words[0]);
  await program.parseAsync(spellBooleans(program, words), { from: 'user' });
} catch (error) {
  fail(error);
}
