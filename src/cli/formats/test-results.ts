import type { Suite } from '../../offline/suite/load.ts';
import { EXCLUDED, type TestRow } from '../../offline/suite/row.ts';
import { locate, type Position } from '../../policy/position.ts';
import { formatYaml } from '../../values/yaml.ts';
import type { TestFlags } from '../test/flags.ts';
import type { Finding } from './finding.ts';
import { formatJunit } from './junit.ts';
import { formatMarkdownTable, formatTable } from './table.ts';
import { paletteFor, printable } from '../terminal.ts';

const HEADINGS = ['ID', 'POLICY', 'RULE', 'RESOURCE', 'RESULT', 'REASON'];

type Row = Omit<TestRow, 'path'> & { position?: Position };

/** Tables are printed suite by suite. Any other format is one document for the whole run. */
export class TestPrinter {
  readonly #flags: TestFlags;
  readonly #rows: Row[] = [];

  constructor(flags: TestFlags) {
    this.#flags = flags;
  }

  async add({ test, origin, warnings }: Suite, tested: readonly TestRow[]): Promise<void> {
    const { outputFormat, failOnly } = this.#flags;
    const rows: Row[] = [];
    for (const row of tested) rows.push(row.passed ? row : { ...row, position: await locate(origin, row.path) });
    this.#rows.push(...rows);
    if (!outputFormat && !failOnly) {
      const heading = printable(`Loading test ${test.metadata?.name ?? test.name ?? ''} ( ${origin.file} ) ...`);
      process.stdout.write(`${heading}\n${this.#table(rows)}\n`);
    }
    for (const warning of warnings) console.error(printable(`${origin.file}: warning: ${warning}`));
    for (const row of rows.filter(({ passed }) => !passed)) console.error(printable(describe(row)));
  }

  addUnusable(file: string, message: string): void {
    console.error(`${message}\n  needed by ${file}`);
    this.#rows.push({ policy: '', rule: '', resource: file, passed: false, reason: 'Cannot be run', message });
  }

  async end(): Promise<{ tests: number; failed: number }> {
    const { outputFormat, failOnly } = this.#flags;
    const failures = this.#rows.filter(({ passed }) => !passed);
    const [tests, failed] = [this.#rows.length, failures.length];
    const summary = failOnly
      ? `Test Summary: ${failed} out of ${tests} tests failed`
      : `Test Summary: ${tests - failed} tests passed and ${failed} tests failed`;
    if (outputFormat) {
      process.stdout.write(this.#format(outputFormat, failOnly ? failures : this.#rows));
      console.error(summary);
    } else {
      console.log(
        failOnly && failed > 0 ? `Aggregated Failed Test Cases :\n${this.#table(failures)}\n${summary}` : summary,
      );
    }
    return { tests, failed };
  }

  #format(format: NonNullable<TestFlags['outputFormat']>, rows: readonly Row[]): string {
    if (format === 'junit') return formatJunit(rows.map(findingOf));
    if (format === 'markdown') return formatMarkdownTable(...this.#grid(rows));
    const objects = rows.map((row, at) => ({
      ...Object.fromEntries(cellsOf(row, at).map((cell, column) => [HEADINGS[column], cell])),
      ID: at + 1,
      ...(this.#flags.detailedResults && { Message: row.message }),
    }));
    return format === 'json' ? `${JSON.stringify(objects, undefined, 2)}\n` : formatYaml(objects);
  }

  #grid(rows: readonly Row[]): [string[], string[][]] {
    if (!this.#flags.detailedResults) return [HEADINGS, rows.map(cellsOf)];
    return [[...HEADINGS, 'MESSAGE'], rows.map((row, at) => [...cellsOf(row, at), row.message])];
  }

  #table(rows: readonly Row[]): string {
    const { pass, fail, warn } = paletteFor(this.#flags);
    return formatTable(...this.#grid(rows), (heading, cell) => {
      if (heading === 'RESULT' && cell !== heading) return cell === 'Pass' ? pass : fail;
      return heading === 'REASON' && cell === EXCLUDED ? warn : undefined;
    });
  }
}

function cellsOf({ policy, rule, resource, passed, reason }: Row, at: number): string[] {
  return [String(at + 1), policy, rule, resource, passed ? 'Pass' : 'Fail', reason];
}

function describe(row: Row): string {
  const { check, subject, level, message, position } = findingOf(row);
  return `${position?.file}:${position?.line}:${position?.column}: ${level}: ${check} on ${subject}: ${message}`;
}

function findingOf({ policy, rule, resource, passed, reason, message, position }: Row): Finding {
  return {
    check: rule ? `${policy}/${rule}` : policy,
    subject: resource,
    level: passed ? 'pass' : 'error',
    message: [reason === EXCLUDED && !passed ? 'checked nothing' : reason, message].filter(Boolean).join(': '),
    position,
  };
}
