// `thyra test` finds the test suites, runs each with src/offline/suite and prints the rows. This folder also holds
// `--coverage`, `--watch` and `thyra create test`.
import type { Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import { testFile } from '../../offline/input/file-schemas.ts';
import { describeError, InputError, refuse } from '../../offline/input/input-error.ts';
import type { FileReader } from '../../offline/input/source.ts';
import { Coverage } from '../../offline/suite/coverage.ts';
import { loadSuite } from '../../offline/suite/load.ts';
import { runSuite } from '../../offline/suite/run.ts';
import { parseTestSelector } from '../../offline/suite/selector.ts';
import { readTypedFile } from '../../offline/input/typed-file.ts';
import type { TestFlags } from './flags.ts';
import { diskReader, listFiles, localPath, readSource } from '../../io/files/read.ts';
import { outsidePorts } from '../../io/outside-ports.ts';
import { counted } from '../terminal.ts';
import { reportCoverage } from './coverage.ts';
import { TestPrinter } from '../formats/test-results.ts';

function findTestFiles(roots: readonly string[], flags: TestFlags): string[] {
  return [...new Set(roots.flatMap((root) => listFiles(root, (name) => name === flags.fileName, holdsTests)))];
}

// Suites usually live in `.kyverno-test`, so dot-folders are searched.
export function holdsTests(folder: string): boolean {
  return folder !== '.git' && folder !== 'node_modules';
}

/** Gives the exit status. A suite that cannot be read is reported, and the others still run. */
export async function runTests(
  paths: readonly string[],
  flags: TestFlags,
  files: FileReader = diskReader,
): Promise<number> {
  const narrow = parseTestSelector(flags.testCaseSelector ?? '');
  const roots = await Promise.all(paths.map((path) => localPath(path, flags)));
  const found = findTestFiles(roots, flags);
  const coverage = flags.coverage || flags.lcov || flags.coverageThreshold !== undefined ? new Coverage() : undefined;
  const options = { trace: coverage !== undefined, outside: outsidePorts(flags) };
  const printer = new TestPrinter(flags);
  const used = new Set<string>();
  const noting: FileReader = {
    ...files,
    async read(path) {
      const sources = await files.read(path);
      for (const { file } of sources) used.add(file);
      return sources;
    },
  };
  let unusable = 0;
  for (const file of found) {
    try {
      for (const { value: test, origin } of readTypedFile(readSource(file), testFile)) {
        if (flags.testCaseSelector && !test.checks?.length && !test.results?.some(narrow)) continue;
        if (!test.results?.length && !test.checks?.length) throw emptySuiteError({ value: test as Resource, origin });
        const suite = await loadSuite(test, origin, noting, options);
        const { rows, judgements } = await runSuite(suite, { strict: flags.strict, narrow });
        await printer.add(suite, rows);
        for (const policy of suite.offline.set.policies) coverage?.addPolicy(policy);
        for (const judgement of judgements) coverage?.count(judgement);
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      printer.addUnusable(file, await describeError(error));
      unusable++;
    }
  }
  const { tests, failed } = await printer.end();
  const isCovered = !coverage || (await reportCoverage(coverage, { roots, used }, flags));
  if (unusable > 0) {
    console.error(`error: ${counted(unusable, 'test file')} could not be run`);
    return 2;
  }
  if (found.length === 0) refuse(`no tests found: there is no ${flags.fileName} in ${paths.join(', ')}`);
  if (tests === 0) refuse('no tests found: the selector matches none');
  return failed > 0 || !isCovered ? 1 : 0;
}

function emptySuiteError(document: Document): InputError {
  const message = 'no tests found: the suite has no results or checks, so it would check nothing';
  const fix = 'add the results that you expect, or have `thyra create test` write them';
  return new InputError([{ severity: 'error', document, path: ['results'], message, fix }]);
}
