import type { Coverage, Point } from '../../offline/suite/coverage.ts';
import { formatFieldPath } from '../../policy/format-diagnostic.ts';
import { locate } from '../../policy/position.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { TestFlags } from './flags.ts';
import { OutputFiles } from '../../io/files/write.ts';
import { formatTable } from '../formats/table.ts';
import { untestedPolicies, type SuiteFiles } from './untested.ts';

type Placed = Point & { line: number };

/** Gives whether the coverage reaches the threshold. The rules of a policy that has no suite count as not covered. */
export async function reportCoverage(coverage: Coverage, files: SuiteFiles, flags: TestFlags): Promise<boolean> {
  const tested = new Set(coverage.points.map(({ origin }) => origin.file));
  // A selector leaves suites unread, and their policies would look untested.
  const untested = flags.testCaseSelector ? [] : untestedPolicies(files, tested);
  for (const policy of untested) coverage.addPolicy(policy);
  const placed: Placed[] = [];
  for (const point of coverage.points) placed.push({ ...point, line: (await locate(point.origin, point.path)).line });
  const { coverageThreshold: threshold } = flags;
  if (flags.coverage || threshold !== undefined) {
    const gaps = formatGaps(placed.filter(({ origin }) => tested.has(origin.file)));
    (flags.outputFormat ? process.stderr : process.stdout).write(
      `\n${gaps}${formatUntested(untested)}${formatShares(placed)}`,
    );
  }
  if (flags.lcov) new OutputFiles().append(flags.lcov, formatLcov(placed)).commit();
  if (threshold === undefined || percentOf(placed) >= threshold) return true;
  console.error(`error: coverage is ${percentOf(placed)}%, below the threshold of ${threshold}%`);
  return false;
}

/** The percentage is rounded down, so that 100 means that everything is covered. */
function percentOf(points: readonly Point[]): number {
  return Math.floor((100 * points.filter(isCovered).length) / Math.max(points.length, 1));
}

function formatUntested(policies: readonly Policy[]): string {
  const rows = policies.map(({ name, document }) => [name, document.origin?.file ?? '']);
  return rows.length > 0 ? formatTable(['POLICY WITH NO SUITE', 'FILE'], rows) : '';
}

function isCovered({ held, broke }: Point): boolean {
  return held > 0 && broke > 0;
}

function formatGaps(points: readonly Placed[]): string {
  const gaps = points
    .filter((point) => !isCovered(point))
    .map(({ sort, policy, rule, origin, line, path, held, broke }) => {
      const [yes, no] = sort === 'rule' ? ['to pass', 'to fail or be skipped'] : ['true', 'false'];
      const unseen = [...(held ? [] : [yes]), ...(broke ? [] : [no])].join(', ');
      return [`${origin.file}:${line}`, policy, rule, sort === 'rule' ? 'the rule' : formatFieldPath(path), unseen];
    });
  return gaps.length > 0 ? formatTable(['WHERE', 'POLICY', 'RULE', 'WHAT', 'NEVER SEEN'], gaps) : '';
}

function formatShares(points: readonly Point[]): string {
  const share = (sort: Point['sort']): string => {
    const all = points.filter((point) => point.sort === sort);
    return `${all.filter(isCovered).length} of ${all.length} ${sort}s`;
  };
  return `Coverage: ${share('rule')} and ${share('condition')} went both ways (${percentOf(points)}%)\n`;
}

/** Each rule and condition is a line with two branches. */
function formatLcov(points: readonly Placed[]): string {
  return [...new Set(points.map(({ origin }) => origin.file))]
    .flatMap((file) => {
      const own = points.filter(({ origin }) => origin.file === file);
      const branches = own.flatMap(({ line, held, broke }, block) =>
        [held, broke].map((taken, branch) => ({ line, block, branch, taken })),
      );
      const lines = new Map<number, number>();
      for (const { line, taken } of branches) lines.set(line, (lines.get(line) ?? 0) + taken);
      return [
        `SF:${file}`,
        ...branches.map(({ line, block, branch, taken }) => `BRDA:${line},${block},${branch},${taken}`),
        `BRF:${branches.length}`,
        `BRH:${branches.filter(({ taken }) => taken > 0).length}`,
        ...Array.from(lines, ([line, hits]) => `DA:${line},${hits}`),
        `LF:${lines.size}`,
        `LH:${[...lines.values()].filter(Boolean).length}`,
        'end_of_record',
      ];
    })
    .map((line) => `${line}\n`)
    .join('');
}
