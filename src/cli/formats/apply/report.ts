import type { Judgement } from '../../../offline/judge.ts';
import type { Subject } from '../../../offline/input/subject.ts';
import type { Rule } from '../../../runtime/rule.ts';
import { formatYaml } from '../../../values/yaml.ts';
import type { PrintedResult, Printer, PrintContext } from './printer.ts';

const HEADER = { kind: 'ClusterReport', apiVersion: 'openreports.io/v1alpha1', metadata: { name: 'merged' } };

/** The pieces of a report, so that it can be written a result at a time. */
interface Syntax {
  start(): string;
  /** A result up to its resources. */
  row(fields: object): string;
  /** The rest of a result. */
  resources(resources: object[]): string;
  between(index: number): string;
  end(summary: object, isEmpty: boolean): string;
}

const SYNTAXES: Record<'json' | 'yaml', Syntax> = {
  json: {
    start: () => `${JSON.stringify(HEADER).slice(0, -1)},"results":[`,
    row: (fields) => JSON.stringify(fields).slice(0, -1),
    resources: (resources) => `,"resources":${JSON.stringify(resources)}}`,
    between: (index) => (index > 0 ? ',' : ''),
    end: (summary) => `],"summary":${JSON.stringify(summary)}}\n`,
  },
  yaml: {
    start: () => `${formatYaml(HEADER)}results:`,
    row: (fields) => formatYaml([fields]),
    resources: (resources) => formatYaml({ resources }).replace(/^(?=.)/gm, '  '),
    between: (index) => (index > 0 ? '' : '\n'),
    end: (summary, isEmpty) => (isEmpty ? ' []\n' : '') + formatYaml({ summary }),
  },
};

export function createPrinter({ flags, output, startedAt }: PrintContext): Printer {
  const syntax = SYNTAXES[flags.outputFormat === 'json' ? 'json' : 'yaml'];
  const timestamp = { seconds: Math.floor(startedAt / 1000), nanos: 0 };
  // Most results of a rule are the same pass, so the text of the last one is kept.
  const passes = new Map<Rule, { row: PrintedResult['row']; text: string }>();
  const rowText = ({ result, row }: PrintedResult): string => {
    const last = passes.get(result.rule);
    const isPass = row.result === 'pass';
    if (
      isPass &&
      last?.row.message === row.message &&
      last.row.rule === row.rule &&
      last.row.properties === row.properties
    )
      return last.text;
    const text = syntax.row(Object.assign({}, row, { timestamp }));
    if (isPass) passes.set(result.rule, { row, text });
    return text;
  };
  let written = 0;
  output.write(syntax.start());
  const textOf = ({ subject }: Judgement, entries: readonly PrintedResult[]): string => {
    if (entries.length === 0) return '';
    const resources = syntax.resources([referenceTo(subject)]);
    return entries.map(rowText).join(resources + syntax.between(1)) + resources;
  };
  const put = (text: string): void => {
    if (text) output.write(syntax.between(written++) + text);
  };
  return {
    inTwoSteps: { textOf, put },
    add: (judgement, entries) => put(textOf(judgement, entries)),
    end: (totals) => output.write(syntax.end(totals, written === 0)),
  };
}

export function referenceTo({ resource: { apiVersion, kind, metadata } }: Subject): Record<string, string | undefined> {
  const { namespace, name, uid, resourceVersion } = metadata ?? {};
  return { kind, namespace, name, uid: uid?.toString(), apiVersion, resourceVersion: resourceVersion?.toString() };
}
