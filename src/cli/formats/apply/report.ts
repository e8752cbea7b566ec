import type { Judgement } from '../../../offline/judge.ts';
import type { Subject } from '../../../offline/input/subject.ts';
import type { Status } from '../../../runtime/outcome.ts';
import type { Rule } from '../../../runtime/rule.ts';
import { formatYaml } from '../../../values/yaml.ts';
import type { PrintedResult, Printer, PrintContext } from './printer.ts';

const HEADER = { kind: 'ClusterReport', apiVersion: 'openreports.io/v1alpha1', metadata: { name: 'merged' } };

/** The pieces of a report, so that it can be written a result at a time. */
interface Syntax {
  start(): string;
  /** Writes a result up to its resources, for each message that it is given. */
  rows(fields: object): (message: string) => string;
  /** The rest of a result. */
  resources(resources: object[]): string;
  between(index: number): string;
  end(summary: object, isEmpty: boolean): string;
}

const SYNTAXES: Record<'json' | 'yaml', Syntax> = {
  json: {
    start: () => `${JSON.stringify(HEADER).slice(0, -1)},"results":[`,
    rows(fields) {
      const [before, after] = JSON.stringify({ ...fields, message: 0 })
        .slice(0, -1)
        .split('"message":0');
      return (message) => `${before}"message":${JSON.stringify(message)}${after}`;
    },
    resources: (resources) => `,"resources":${JSON.stringify(resources)}}`,
    between: (index) => (index > 0 ? ',' : ''),
    end: (summary) => `],"summary":${JSON.stringify(summary)}}\n`,
  },
  yaml: {
    start: () => `${formatYaml(HEADER)}results:`,
    rows: (fields) => (message) => formatYaml([{ ...fields, message }]),
    resources: (resources) => formatYaml({ resources }).replace(/^(?=.)/gm, '  '),
    between: (index) => (index > 0 ? '' : '\n'),
    end: (summary, isEmpty) => (isEmpty ? ' []\n' : '') + formatYaml({ summary }),
  },
};

interface WrittenRow {
  row: PrintedResult['row'];
  text: string;
  readonly write: (message: string) => string;
}

export function createPrinter({ flags, output, startedAt }: PrintContext): Printer {
  const syntax = SYNTAXES[flags.outputFormat === 'json' ? 'json' : 'yaml'];
  const timestamp = { seconds: Math.floor(startedAt / 1000), nanos: 0 };
  // The results of a rule differ in little but their messages, and often not even in those.
  const lastRows = new Map<Rule, Partial<Record<Status, WrittenRow>>>();
  const rowText = ({ result: { rule }, row }: PrintedResult): string => {
    let byStatus = lastRows.get(rule);
    if (!byStatus) lastRows.set(rule, (byStatus = {}));
    let last = byStatus[row.result];
    if (!last || last.row.rule !== row.rule || last.row.properties !== row.properties) {
      const write = syntax.rows({ ...row, timestamp });
      last = byStatus[row.result] = { row, write, text: write(row.message) };
    } else if (last.row.message !== row.message) {
      last.row = row;
      last.text = last.write(row.message);
    }
    return last.text;
  };
  let written = 0;
  output.write(syntax.start());
  const textOf = ({ subject }: Judgement, entries: readonly PrintedResult[]): string => {
    if (entries.length === 0) return '';
    const resources = syntax.resources([referenceTo(subject)]);
    const between = resources + syntax.between(1);
    // A join would copy the text, which happens anyway when it is written.
    return entries.reduce((text, entry) => text + (text && between) + rowText(entry), '') + resources;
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
