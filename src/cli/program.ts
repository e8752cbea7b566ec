import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };

type CommandModule = { define(command: Command, wholeProgram: () => Promise<Command>): void };

/** `--help` keeps this order. A command sets `process.exitCode`, and throws an InputError for input it cannot use. */
const COMMANDS: Record<string, () => Promise<CommandModule>> = {
  apply: () => import('./commands/apply.ts'),
  test: () => import('./commands/test.ts'),
  explain: () => import('./commands/explain.ts'),
  diff: () => import('./commands/diff.ts'),
  create: () => import('./commands/create.ts'),
  jp: () => import('./commands/jp.ts'),
  lint: () => import('./commands/lint.ts'),
  migrate: () => import('./commands/migrate.ts'),
  report: () => import('./commands/report.ts'),
  prove: () => import('./commands/prove.ts'),
  serve: () => import('./commands/serve.ts'),
  completion: () => import('./commands/completion.ts'),
  install: () => import('./commands/install.ts'),
  preflight: () => import('./commands/preflight.ts'),
  playground: () => import('./commands/playground.ts'),
  version: () => import('./commands/version.ts'),
};

/** The whole command line, or only as much of it as `wanted` needs where that names a command. */
export async function createProgram(wanted = ''): Promise<Command> {
  const program = new Command('thyra')
    .description(manifest.description)
    .version(manifest.version, '--version')
    .enablePositionalOptions()
    .showHelpAfterError('(add --help for usage)')
    .exitOverride();
  const entries = Object.entries(COMMANDS);
  const named = entries.filter(([name]) => name === wanted);
  for (const [name, load] of named.length > 0 ? named : entries)
    (await load()).define(program.command(name), createProgram);
  return program;
}
