import { Option, type Command } from 'commander';
import { wholeNumber } from '../flag-values.ts';
import { addTrustFlags } from '../image-flags.ts';
import type { TestFlags } from '../test/flags.ts';

export function define(command: Command): void {
  addTrustFlags(command);
  command
    .description('Run test suites')
    .argument('<path...>', 'folders to search for suites, test files, or the URL of a Git repository')
    .option('-f, --file-name <name>', 'the name of the test files', 'kyverno-test.yaml')
    .option('-t, --test-case-selector <selector>', 'run only some tests: policy=NAME,rule=NAME,resource=NAME')
    .addOption(
      new Option('-o, --output-format <format>', 'print this in place of tables').choices([
        'json',
        'yaml',
        'markdown',
        'junit',
      ]),
    )
    .option('--fail-only', 'list only the tests that fail')
    .option('--detailed-results', 'add the message of each result')
    .option('--remove-color', 'use no colour')
    .option('--strict', 'also fail if an expected skip is of a rule that does not match')
    .option(
      '--coverage',
      'list the rules and conditions that were not seen to go both ways, and policies with no suite',
    )
    .option('--coverage-threshold <percent>', 'fail if coverage is below this', wholeNumber(0, 100))
    .option('--lcov <file>', 'write the coverage to a file as LCOV')
    .option('--watch', 'run again whenever a file changes')
    .option('--registry', 'let policies reach image registries, with your Docker credentials')
    .option('-b, --git-branch <branch>', 'the branch of a Git repository')
    .option('--require-tests', 'has no effect, since a run with no tests always fails')
    .addOption(new Option('-v, --v <level>', "Kyverno's log level, which has no effect").hideHelp())
    .action(async (paths: string[], flags: TestFlags) => {
      if (flags.watch) await (await import('../test/watch.ts')).watchTests(paths, flags);
      else process.exitCode = await (await import('../test/run.ts')).runTests(paths, flags);
    });
}
