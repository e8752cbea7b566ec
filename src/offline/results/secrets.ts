import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import type { GeneratedResource, Outcome, Violation } from '../../runtime/outcome.ts';
import { LAST_APPLIED } from '../../runtime/reads.ts';
import type { Policy } from '../../runtime/rule.ts';
import { isObject, valueAt, type Json, type JsonPath } from '../../values/json.ts';
import type { Evaluation } from '../../engine/evaluation.ts';
import { partsOf } from '../../values/json/walk.ts';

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
  const tainted = evaluation.results.filter(({ outcome }) => outcome.sensitive);
  const isPublic = (text: Json): boolean =>
    text === original.metadata?.name ||
    text === original.metadata?.namespace ||
    tainted.some(({ policy }) => wordsOf(policy).has(text));
  const shown = (resource: Resource, known = resource): Resource => hide(resource, known, isPublic);
  const isPatchTainted = tainted.some(({ outcome }) => outcome.patched);
  const hidePatched = (patched: Resource | undefined): Resource | undefined =>
    patched && shown(patched, isPatchTainted ? original : patched);
  const results = evaluation.results.map((result) => {
    const { sensitive, patched, generated, target } = result.outcome;
    const outcome = {
      ...result.outcome,
      patched: hidePatched(patched),
      generated: generated?.map((each) => ({
        resource: shown(each.resource, sensitive ? copiedPart(each) : each.resource),
      })),
      target: target && {
        ...target,
        before: shown(target.before),
        after: shown(target.after, sensitive ? target.before : target.after),
      },
    };
    return { ...result, outcome };
  });
  return { ...evaluation, results, patched: hidePatched(evaluation.patched), original: shown(original) };
}

/** Gives what no expression wrote of a generated resource. For a clone, that is all but its new address. */
function copiedPart({ resource, source }: GeneratedResource): Resource {
  if (!source) return {};
  const { name = '', namespace = '' } = source.metadata ?? {};
  return { ...resource, metadata: { ...resource.metadata, name, namespace } };
}

/**
 * Hides a Secret's data, and every key and value that `known` lacks. So that a reader can still tell what the resource
 * is, its keys, kind and name stay if they are public.
 */
function hide(resource: Resource, known: Resource, isPublic: (text: Json) => boolean): Resource {
  const isSecret = resource.kind === 'Secret';
  if (!isSecret && resource === known) return resource;
  const visit = (value: Json, path: JsonPath): Json => {
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (isObject(value)) {
      const entries = Object.entries(value).map(([key, item]) => {
        const isShown = valueAt(known, [...path, key]) !== undefined || isPublic(key);
        return [isShown ? key : hidden(key), visit(item, [...path, key])] as const;
      });
      return Object.fromEntries(entries);
    }
    const isData = isSecret && (path[0] === 'data' || path[0] === 'stringData' || path[2] === LAST_APPLIED);
    const isShown = valueAt(known, path) === value || (IDENTITY.test(path.join('/')) && isPublic(value));
    return isShown && !isData ? value : hidden(value);
  };
  return visit(resource, []) as Resource;
}

function hidden(value: Json): string {
  if (!numbers.has(value)) numbers.set(value, numbers.size + 1);
  return `(hidden ${numbers.get(value)})`;
}

const words = new WeakMap<Policy, Set<Json>>();

/** Gives the words that a policy spells out, the steps of its JSON Patch paths, and the keys that generation adds. */
function wordsOf(policy: Policy): Set<Json> {
  let found = words.get(policy);
  if (!found) {
    const texts = partsOf(policy.document.value).flatMap(({ value, path }) => [value, path.at(-1)]);
    const spelt = texts.flatMap((text) => (typeof text === 'string' ? (text.match(/[\w.~/-]+/g) ?? []) : []));
    const steps = spelt.flatMap((word) => word.split('/')).map((step) => step.replaceAll('~1', '/'));
    words.set(policy, (found = new Set([...spelt, ...steps, 'namespace', 'labels', ...Object.values(GenerateLabel)])));
  }
  return found;
}
