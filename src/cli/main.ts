// This is the entry point of `thyra`. program.ts lists the commands, and each file in `commands/` declares the flags of
// one. A larger command does its work in a folder of its name, such as `apply/`. `formats/` holds the output formats.
import { CommanderError } from 'commander';
import { spellBooleans } from './go-flags.ts';
import { describeError } from '../offline/input/input-error.ts';
import { createProgram } from './program.ts';

// A reader that has seen enough, such as `head`, must not turn into a crash or change the verdict.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') void fail(error);
});

async function fail(error: unknown): Promise<void> {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
    return;
  }
  process.exitCode = 2;
  console.error(process.env.THYRA_DEBUG ? error : await describeError(error));
}

async function main(words: string[]): Promise<void> {
  if (words[0] === '--policy-thread') return void (await import('./commands/policy-thread.ts'));
  const program = await createProgram(words[0]);
  await program.parseAsync(spellBooleans(program, words), { from: 'user' });
}

main(process.argv.slice(2)).catch(fail);
