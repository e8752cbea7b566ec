import type { Result } from '../../engine/evaluation.ts';
import { type ReportRow, reportRow } from '../../engine/report.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import { digest } from '../framework/digest.ts';
import type { PolicyRule } from '../framework/rules.ts';

const MAX_ROWS = 1000;
const MAX_MESSAGE_CHARACTERS = 4096;
const DISABLED_LABEL = 'reports.kyverno.io/disabled';

export type StoredRow = ReportRow & { timestamp?: { seconds: number; nanos: number } };

/** Replaces the rows of some units with others. */
export interface Revision {
  readonly units: ReadonlySet<string>;
  readonly rows: readonly ReportRow[];
}

/** What is evaluated, and so replaced, as one: a classic rule, or the whole of any other policy. */
export function unitOfRow({ source, policy, rule }: ReportRow): string {
  return `${source} ${policy} ${source === 'kyverno' ? rule : ''}`;
}

const units = new WeakMap<Rule, string>();

export function unitOf(owner: PolicyRule): string {
  let unit = units.get(owner.rule);
  if (!unit) units.set(owner.rule, (unit = unitOfRow(reportRow(resultOf(owner, { status: 'pass', message: '' })))));
  return unit;
}

export function resultOf({ policy, rule }: PolicyRule, outcome: Outcome): Result {
  return { policy, rule, outcome, actions: { deny: false, warn: false }, milliseconds: 0 };
}

export function isReported({ document }: Policy): boolean {
  return document.value.metadata?.labels?.[DISABLED_LABEL] === undefined;
}

/** A CEL policy whose match conditions do not hold says "skip", and that is no result. */
export function isReportable({ outcome }: Result): boolean {
  return !outcome.unmatched;
}

export function rowOf(result: Result): ReportRow {
  const row = reportRow(result);
  const { generated, target } = result.outcome;
  const made = generated?.map(({ resource }) => describe(resource)).join('; ');
  if (made) row.properties = { ...row.properties, 'generated-resources': made };
  if (target && result.rule.work?.type === 'mutateExisting' && result.rule.work.subject === 'trigger') {
    row.properties = { ...row.properties, 'patched-target': describe(target.after) };
  }
  if (row.source === 'MutatingAdmissionPolicy' && row.properties.binding) {
    const { binding, ...rest } = row.properties;
    row.properties = { ...rest, mapBinding: binding };
  }
  row.message = row.message.slice(0, MAX_MESSAGE_CHARACTERS);
  return row;
}

function describe(resource: Resource): string {
  const { group, version, kind } = kindOf(resource);
  const { name, namespace } = resource.metadata ?? {};
  return `${group}/${version}, Kind=${kind} Name=${name}${namespace ? ` Namespace=${namespace}` : ''}`;
}

/** Undefined where nothing would change. A row that is unchanged keeps its time. */
export function revise(stored: readonly StoredRow[], { units, rows }: Revision, now: number): StoredRow[] | undefined {
  const known = new Map(stored.map((row) => [rowText(row), row]));
  const timestamp = { seconds: Math.floor(now / 1000), nanos: 0 };
  const revised = bounded([
    ...stored.filter((row) => !units.has(unitOfRow(row))),
    ...rows.map((row) => (known.size > 0 && known.get(rowText(row))) || { ...row, timestamp }),
  ]).sort(byName);
  const kept = new Set(stored);
  return revised.length === stored.length && revised.every((row) => kept.has(row)) ? undefined : revised;
}

export function rowsDigest(rows: readonly StoredRow[]): string {
  return digest(rows.map(rowText).sort());
}

function rowText({ source, policy, rule, result, message, scored, category, severity, properties }: StoredRow): string {
  const sorted = Object.entries(properties ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify([source, policy, rule, result, message, scored, category, severity, sorted]);
}

function bounded(rows: StoredRow[]): StoredRow[] {
  if (rows.length <= MAX_ROWS) return rows;
  const isQuiet = ({ result }: StoredRow): number => Number(result === 'pass' || result === 'skip');
  return rows.sort((a, b) => isQuiet(a) - isQuiet(b) || byName(a, b)).slice(0, MAX_ROWS);
}

function byName(a: StoredRow, b: StoredRow): number {
  for (const field of ['policy', 'rule', 'source'] as const) {
    if (a[field] !== b[field]) return (a[field] ?? '') < (b[field] ?? '') ? -1 : 1;
  }
  return 0;
}
