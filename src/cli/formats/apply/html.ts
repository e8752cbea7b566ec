import { subjectLabel, type Subject } from '../../../offline/input/subject.ts';
import { formatValue } from '../../../offline/results/differences.ts';
import { formatFieldPath } from '../../../policy/format-diagnostic.ts';
import { locate } from '../../../policy/position.ts';
import type { JsonPath } from '../../../values/json.ts';
import { someOf } from '../../../values/text/some-of.ts';
import type { PageRow, PageSummary } from '../html-report-data.ts';
import { formatHtmlReport } from '../html-report.ts';
import { formatTotals, violationsOf, type PrintContext, type PrintedResult, type Printer } from './printer.ts';

const MAX_NAMED_FILES = 8;

export function createPrinter(context: PrintContext): Printer {
  const rows: PageRow[] = [];
  let resources = 0;
  let checkedResources = 0;
  return {
    async add({ subject }, results) {
      resources++;
      if (results.length > 0) checkedResources++;
      for (const result of results) rows.push(await pageRow(subject, result));
    },
    end(totals) {
      const createdAt = new Date(context.startedAt).toISOString();
      const summary: PageSummary = {
        createdAt,
        unit: 'resource',
        inputs: inputsOf(context),
        resources,
        checkedResources,
      };
      for (const piece of formatHtmlReport(summary, rows)) context.output.write(piece);
      console.error(formatTotals(totals));
    },
  };
}

async function pageRow(subject: Subject, { row, result, known }: PrintedResult): Promise<PageRow> {
  const placeOf = async (path: JsonPath): Promise<string | undefined> => {
    const position = subject.origin && (await locate(subject.origin, path));
    return position && `${position.file}:${position.line}`;
  };
  const namespace = subject.resource.metadata?.namespace;
  const fields = violationsOf(subject, result).map(async ({ path, found, wanted }) => ({
    path: formatFieldPath(path),
    found: formatValue(found),
    wanted: formatValue(wanted),
    place: await placeOf(path),
  }));
  return {
    status: row.result,
    known: known || undefined,
    policy: row.policy,
    rule: row.rule,
    severity: row.severity,
    namespace,
    resource: subjectLabel(subject).replace(`${namespace ?? ''}/`, ''),
    detail: await placeOf([]),
    message: row.result === 'pass' ? undefined : row.message,
    fields: fields.length > 0 ? await Promise.all(fields) : undefined,
  };
}

function inputsOf({ policyPaths, flags }: PrintContext): PageSummary['inputs'] {
  const given = [flags.resource, flags.json, flags.httpPayload, flags.envoyPayload].flatMap((paths) => paths ?? []);
  const inputs: [string, readonly string[]][] = [
    ['Policies', policyPaths.length > 0 ? policyPaths : ['those of the cluster']],
    ['Exceptions', flags.exception ?? []],
    ['Resources', given],
    ['Cluster', flags.cluster ? [flags.context ?? 'the current context'] : []],
    ['Namespace', flags.namespace ? [flags.namespace] : []],
    ['Baseline', flags.baseline ? [flags.baseline] : []],
  ];
  return inputs
    .filter(([, names]) => names.length > 0)
    .map(([label, names]) => [label, someOf(names.map(shownPath), MAX_NAMED_FILES)]);
}

function shownPath(path: string): string {
  if (path === '-') return 'standard input';
  // The page gets passed around, and a URL may hold a password or a token.
  const url = URL.parse(path);
  return url?.host ? url.origin + url.pathname : path;
}
