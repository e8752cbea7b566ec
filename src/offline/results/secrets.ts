import type { Resource } from '../../kube/resource.ts';
import type { Outcome, Violation } from '../../runtime/outcome.ts';
import { LAST_APPLIED } from '../../runtime/reads.ts';
import { valueAt, type Json, type JsonPath } from '../../values/json.ts';
import type { Evaluation } from '../../engine/evaluation.ts';
import { mapLeaves } from '../../values/json/walk.ts';

/** What a report may show of a field. Of a Secret that is only its type and labels: an annotation can hold its data. */
export function shownValue(resource: Resource | undefined, path: JsonPath, value: Json | undefined): Json | undefined {
  if (resource?.kind !== 'Secret' || value === undefined) return value;
  return path[0] === 'type' || (path[0] === 'metadata' && path[1] === 'labels') ? value : '(hidden)';
}

/** The failing fields of an outcome, with the values that a report may show. */
export function shownViolations(resource: Resource, { violations = [] }: Outcome): Violation[] {
  return violations.map((each) => ({ ...each, found: shownValue(resource, each.path, each.found) }));
}

const IDENTITY = /^(?:apiVersion|kind|metadata\/name(?:space)?)$/;

/** Numbers the hidden values. Equal ones share a number, so that `diff` can still compare two runs. */
const numbers = new Map<Json, number>();

/**
 * Hides a cluster's Secret data in the resources that an evaluation made of `original`: the data of each Secret, and
 * whatever was written by a rule that had read some.
 */
export function withoutSecretData(evaluation: Evaluation, original: Resource): Evaluation & { original: Resource } {
  const isTainted = evaluation.results.some(({ outcome }) => outcome.sensitive && outcome.patched);
  const hidePatched = (patched: Resource | undefined): Resource | undefined =>
    patched && hide(patched, isTainted ? original : patched);
  const results = evaluation.results.map((result) => {
    const { sensitive, patched, generated, target } = result.outcome;
    const outcome = {
      ...result.outcome,
      patched: hidePatched(patched),
      generated: generated?.map(({ resource, source }) => ({
        resource: hide(resource, sensitive && !source ? {} : resource),
      })),
      target: target && {
        ...target,
        before: hide(target.before, target.before),
        after: hide(target.after, sensitive ? target.before : target.after),
      },
    };
    return { ...result, outcome };
  });
  return { ...evaluation, results, patched: hidePatched(evaluation.patched), original: hide(original, original) };
}

/** Hides a Secret's data, and every value that differs from the one in `known`. */
function hide(resource: Resource, known: Resource): Resource {
  const isSecret = resource.kind === 'Secret';
  if (!isSecret && resource === known) return resource;
  return mapLeaves(resource, (value, path) => {
    const isData = isSecret && (path[0] === 'data' || path[0] === 'stringData' || path[2] === LAST_APPLIED);
    if (!isData && (valueAt(known, path) === value || IDENTITY.test(path.join('/')))) return value;
    if (!numbers.has(value)) numbers.set(value, numbers.size + 1);
    return `(hidden ${numbers.get(value)})`;
  }) as Resource;
}
