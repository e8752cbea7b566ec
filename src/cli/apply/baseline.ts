import type { ReportRow } from '../../engine/report.ts';
import { InputError } from '../../offline/input/input-error.ts';
import { readManifests } from '../../offline/input/manifests.ts';
import type { Subject } from '../../offline/input/subject.ts';
import { isObject, type Json, type JsonObject } from '../../values/json.ts';
import type { InputReader } from '../../io/files/inputs.ts';
import { referenceTo } from '../formats/apply/report.ts';

/** Reads policy reports, from `apply` or from a cluster. A violation is known by its rule, resource and status. */
export async function readBaseline(
  path: string,
  read: InputReader,
): Promise<(row: ReportRow, subject: Subject) => boolean> {
  const reports = readManifests(await read([path])).filter(({ value }) => value.kind?.endsWith('Report'));
  if (reports.length === 0) {
    throw new InputError(`${path}: error: this is not a policy report\n  fix: write one with apply --policy-report`);
  }
  const known = new Set(
    reports.flatMap(({ value: { results, scope } }) =>
      objectsIn(results)
        .filter(isViolation)
        .flatMap((row) => objectsIn(row.resources ?? scope).map((resource) => keyOf(row, resource))),
    ),
  );
  return (row, subject) => isViolation(row) && known.has(keyOf(row, referenceTo(subject)));
}

function objectsIn(value: Json | undefined): JsonObject[] {
  return (Array.isArray(value) ? value : [value]).filter(isObject);
}

function isViolation({ result }: { result?: Json }): boolean {
  return result !== 'pass' && result !== 'skip';
}

function keyOf(
  { policy, rule, result }: Record<string, unknown>,
  { apiVersion, kind, namespace, name }: Record<string, unknown>,
): string {
  const group = String(apiVersion ?? '')
    .split('/')
    .at(-2);
  return [policy, rule, result, group, kind, namespace, name].map((part) => part ?? '').join('\n');
}
