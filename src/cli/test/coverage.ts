import type { Point } from '../../offline/suite/coverage.ts';
import { formatFieldPath } from '../../policy/format-diagnostic.ts';
import { locate } from '../../policy/position.ts';
import type { TestFlags } from '../commands/test.ts';
import { OutputFiles } from '../../io/files/write.ts';
import { formatTable } from '../formats/table.ts';

type Placed = Point & { line: number };

export async function reportCoverage(points: readonly Point[], flags: TestFlags): Promise<void> {
  const placed: Placed[] = [];
  for (const point of points) placed.push({ ...point, line: (await locate(point.origin, point.path)).line });
  if (flags.coverage) (flags.outputFormat ? process.stderr : process.stdout).write(formatGaps(placed));
  if (flags.lcov) new OutputFiles().append(flags.lcov, formatLcov(placed)).commit();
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
  const share = (sort: Point['sort']): string => {
    const all = points.filter((point) => point.sort === sort);
    return `${all.filter(isCovered).length} of ${all.length} ${sort}s`;
  };
  const table = gaps.length > 0 ? formatTable(['WHERE', 'POLICY', 'RULE', 'WHAT', 'NEVER SEEN'], gaps) : '';
  return `\n${table}Coverage: ${share('rule')} and ${share('condition')} went both ways\n`;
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
