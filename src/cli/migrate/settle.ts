import { resolve } from 'node:path';
import type { Expectation, TestFile } from '../../offline/input/file-schemas.ts';
import { describeError, InputError } from '../../offline/input/input-error.ts';
import type { FileReader } from '../../offline/input/source.ts';
import { loadSuite } from '../../offline/suite/load.ts';
import { runSuite } from '../../offline/suite/run.ts';
import { diskReader } from '../../io/files/read.ts';
import { counted } from '../terminal.ts';
import { say } from './report.ts';

/** The languages draw the line between `pass` and `skip` differently, so those two are exchanged where that is all. */
export async function settle(test: TestFile, file: string, unwritten: ReadonlyMap<string, string>): Promise<TestFile> {
  const reader: FileReader = {
    beside: diskReader.beside,
    read: async (path) =>
      unwritten.has(resolve(path)) ? [{ file: path, text: unwritten.get(resolve(path)) ?? '' }] : diskReader.read(path),
  };
  try {
    const suite = await loadSuite(test, { file, text: '', index: 0 }, reader);
    const holds = async (expectation: Expectation): Promise<boolean> =>
      (await runSuite({ ...suite, test: { ...test, results: [expectation], checks: [] } })).rows.every(
        ({ passed }) => passed,
      );
    const results: Expectation[] = [];
    let failing = 0;
    for (const expectation of test.results ?? []) {
      if (await holds(expectation)) {
        results.push(expectation);
        continue;
      }
      const other = { pass: 'skip', skip: 'pass' }[expectation.result as string] as Expectation['result'] | undefined;
      const byResult = new Map<Expectation['result'], (string | undefined)[]>();
      for (const name of expectation.resources ?? [undefined]) {
        const single = { ...expectation, ...(name && { resources: [name] }) };
        const isRight = await holds(single);
        const isOther = !isRight && other !== undefined && (await holds({ ...single, result: other }));
        if (!isRight && !isOther) failing++;
        const result = isOther ? other : expectation.result;
        byResult.set(result, [...(byResult.get(result) ?? []), name]);
      }
      for (const [result, names] of byResult)
        results.push({ ...expectation, result, ...(expectation.resources && { resources: names as string[] }) });
    }
    if (failing > 0)
      say(
        `warning: ${file}: ${counted(failing, 'expectation')} will fail; values that stood in for lookups or the request need a context file now`,
      );
    return { ...test, results };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    say(`warning: ${file} could not be run: ${await describeError(error)}`);
    return test;
  }
}
