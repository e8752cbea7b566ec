import type { Result } from '../../engine/evaluation.ts';
import { type ReportRow, reportRow } from '../../engine/report.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import { digest } from '../framework/digest.ts';
import type { PolicyRule } from '../framework/rules.ts';

const MAX_ROWS = 1000;
const MAX_MESSAGE_CHARACTERS = 4096;
const MIN_MESSAGE_CHARACTERS = 64;
// etcd takes objects of up to 1.5 MiB.
const MAX_ROWS_BYTES = 1 << 20;
const DISABLED_LABEL = 'reports.kyverno.io/disabled';

export type StoredRow = ReportRow & { timestamp?: { seconds: number; nanos: number } };

/** Replaces the rows of some units with others. */
export interface Revision {
  readonly units: Pick<ReadonlySet<string>, 'has'>;
  readonly rows: readonly StoredRow[];
  /** Is asked about the stored rows of those units. A unit that has a newer row stays as it is. */
  isNewer?(stored: StoredRow): boolean;
}

/** A row from admission has the time of its request, and names the version of the resource that it was written for. */
export function stamped(row: ReportRow, at: number, resourceVersion: string | undefined): StoredRow {
  const timestamp = { seconds: Math.floor(at / 1000), nanos: (at % 1000) * 1e6 };
  return { ...row, timestamp, properties: { ...row.properties, ...(resourceVersion && { resourceVersion }) } };
}

export function timeOf({ timestamp }: StoredRow): number {
  return (timestamp?.seconds ?? 0) * 1000 + (timestamp?.nanos ?? 0) / 1e6;
}

export function versionOf({ properties }: StoredRow): string | undefined {
  return properties?.resourceVersion;
}

/** A unit is what is evaluated at once, and whose rows are so replaced together: a classic rule, or any other policy. */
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

/** Match conditions that do not hold give no row, except that a scanned mutation accounts for every resource of its kind. */
export function isReportable({ policy, outcome }: Result): boolean {
  return !outcome.unmatched || (policy.background && policy.rules.some(({ scansStored }) => scansStored));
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
  row.message = cut(row.message, MAX_MESSAGE_CHARACTERS);
  return row;
}

function describe(resource: Resource): string {
  const { group, version, kind } = kindOf(resource);
  const { name, namespace } = resource.metadata ?? {};
  return `${group}/${version}, Kind=${kind} Name=${name}${namespace ? ` Namespace=${namespace}` : ''}`;
}

/** Gives a report's new rows, or undefined if nothing would change. An unchanged row keeps its time. */
export function revise(stored: readonly StoredRow[], revision: Revision, now: number): StoredRow[] | undefined {
  const { units, rows, isNewer } = revision;
  const newer = new Set(stored.filter((row) => units.has(unitOfRow(row)) && isNewer?.(row)).map(unitOfRow));
  const stays = (unit: string): boolean => !units.has(unit) || newer.has(unit);
  const known = new Map(stored.map((row) => [rowText(row), row]));
  const timestamp = { seconds: Math.floor(now / 1000), nanos: 0 };
  const fresh = rows.filter((row) => !newer.has(unitOfRow(row))).map((row) => ({ timestamp, ...row }));
  const revised = bounded([...stored.filter((row) => stays(unitOfRow(row))), ...fresh])
    .map((row) => (known.size > 0 && known.get(rowText(row))) || row)
    .sort(byName);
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

/** Cuts long texts until the rows fit in a report. If that is not enough it leaves rows out, passes and skips first. */
export function bounded(all: StoredRow[]): StoredRow[] {
  const isQuiet = ({ result }: StoredRow): number => Number(result === 'pass' || result === 'skip');
  let rows = all.sort((a, b) => isQuiet(a) - isQuiet(b) || byName(a, b)).slice(0, MAX_ROWS);
  for (let length = MAX_MESSAGE_CHARACTERS; storedBytes(rows) > MAX_ROWS_BYTES; length /= 2) {
    const isShortest = length < MIN_MESSAGE_CHARACTERS;
    rows = isShortest ? rows.slice(0, Math.floor(rows.length * 0.9)) : rows.map((row) => shortened(row, length));
  }
  return rows;
}

function shortened(row: StoredRow, length: number): StoredRow {
  const properties = Object.entries(row.properties ?? {}).map(([key, value]) => [key, cut(value, length)]);
  return { ...row, message: cut(row.message ?? '', length), properties: Object.fromEntries(properties) };
}

// Half of a surrogate pair would come back from the API server as another character.
function cut(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

// The API server writes each of these characters as an escape of six bytes.
function storedBytes(rows: readonly StoredRow[]): number {
  const text = JSON.stringify(rows);
  return Buffer.byteLength(text) + 5 * (text.length - text.replace(/[<>&\u2028\u2029]+/g, '').length);
}

function byName(a: StoredRow, b: StoredRow): number {
  for (const field of ['policy', 'rule', 'source'] as const) {
    if (a[field] !== b[field]) return (a[field] ?? '') < (b[field] ?? '') ? -1 : 1;
  }
  return 0;
}
