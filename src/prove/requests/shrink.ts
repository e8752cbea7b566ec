// Makes a draft example small and plain, for as long as the engine still confirms it.
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { deepEqual, isObject, type Json, valueAt } from '../../values/json.ts';
import { checkDeadline } from '../logic/formula.ts';
import { completed, type Example } from './example.ts';
import type { ServedKinds } from './served-kinds.ts';

const MAX_SHORTENINGS = 200;
const ANYONE = { username: 'someone', groups: ['system:authenticated'] };

/** Gives undefined if the engine confirms neither the drafts nor anything near them. */
export function shrink(
  drafts: readonly Example[],
  catalog: ServedKinds,
  confirm: (examples: readonly Example[]) => boolean,
): Example[] | undefined {
  const finish = (examples: readonly Example[]): Example[] => examples.map((example) => completed(example, catalog));
  if (drafts.length > 1) return confirm(finish(drafts)) ? finish(drafts) : undefined;
  const works = (example: Example): boolean => {
    checkDeadline();
    const finished = finish([example]);
    // A request with no user meets every `subjects` filter, so the user is left out only if any other would do.
    const holdsForAnyone = (): boolean =>
      Boolean(example.admission.userInfo.username) ||
      confirm(finished.map((each) => withAdmission(each, { userInfo: ANYONE })));
    return finished.every(({ admission }) => isPossible(admission)) && confirm(finished) && holdsForAnyone();
  };
  const draft = drafts[0] as Example;
  let best = [...plainUpdates(draft), draft].find(works) ?? [...shortenings(draft)].find(works);
  for (let next = best; next; next = [...simplifications(next)].find(works)) best = next;
  return best && finish([best]);
}

function withAdmission(example: Example, change: Partial<AdmissionRequest>): Example {
  return { ...example, admission: { ...example.admission, ...change } };
}

function withoutEphemeral(pod: Resource): Resource {
  const { ephemeralContainers: _, ...spec } = pod['spec'] as Resource;
  return { ...pod, spec };
}

/** An update is easiest to read, and most likely to be allowed, when it changes little. */
function plainUpdates(example: Example): Example[] {
  const { object, oldObject, subResource } = example.admission;
  if (!object || !oldObject) return [];
  const pairs: [Resource, Resource][] =
    subResource === 'ephemeralcontainers'
      ? [
          [object, withoutEphemeral(object)],
          [object, object],
          [oldObject, oldObject],
        ]
      : [
          [object, object],
          [oldObject, oldObject],
          [object, { ...object, metadata: oldObject.metadata ?? {} }],
          [{ ...oldObject, metadata: object.metadata ?? {} }, oldObject],
        ];
  return pairs.map(([now, before]) => withAdmission(example, { object: now, oldObject: before }));
}

/** The spec of a Pod cannot change, but for its images and the ephemeral containers that its subresource adds. */
function isPossible({ object, oldObject, subResource, kind }: AdmissionRequest): boolean {
  if (!object || !oldObject || kind.kind !== 'Pod' || kind.group !== '') return true;
  const fixed = (pod: Resource): Json =>
    withoutImages(valueAt(subResource === 'ephemeralcontainers' ? withoutEphemeral(pod) : pod, ['spec']) ?? null);
  return deepEqual(fixed(object), fixed(oldObject));
}

function withoutImages(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutImages);
  return isObject(value)
    ? Object.fromEntries(
        Object.entries(value).flatMap(([key, item]) => (key === 'image' ? [] : [[key, withoutImages(item)]])),
      )
    : value;
}

/** Yields the value with one item of a longer list left out, or with a list turned round. */
function* variantsOf(value: Json, canReverse: boolean): Generator<Json> {
  if (Array.isArray(value)) {
    for (let at = 0; value.length > 1 && at < value.length; at++) yield value.toSpliced(at, 1);
    if (canReverse && value.length > 1) yield value.toReversed();
    for (const [at, item] of value.entries())
      for (const variant of variantsOf(item, canReverse)) yield value.with(at, variant);
  } else if (isObject(value)) {
    for (const [key, item] of Object.entries(value))
      for (const variant of variantsOf(item, canReverse)) yield { ...value, [key]: variant };
  }
}

/** The solver does not model the order of a list, and it may make up more items than a count allows. */
function* shortenings(example: Example, canReverse = true): Generator<Example> {
  const { object, oldObject } = example.admission;
  let count = 0;
  for (const [field, resource] of Object.entries({ object, oldObject })) {
    for (const variant of variantsOf(resource ?? null, canReverse) as Generator<Resource>) {
      if (++count > MAX_SHORTENINGS) return;
      const changed = withAdmission(example, { [field]: variant });
      yield* field === 'object' ? plainUpdates(changed).slice(0, 1) : [];
      yield changed;
    }
  }
}

function* simplifications(example: Example): Generator<Example> {
  const { admission, resources, answers } = example;
  if (admission.userInfo.username)
    yield { ...withAdmission(example, { userInfo: {} }), roles: { roles: [], clusterRoles: [] } };
  if (admission.options !== undefined) yield withAdmission(example, { options: undefined });
  for (const at of resources.keys()) yield { ...example, resources: resources.toSpliced(at, 1) };
  for (const at of answers.keys()) yield { ...example, answers: answers.toSpliced(at, 1) };
  const size = (each: Example): number =>
    JSON.stringify([each.admission.object, each.admission.oldObject], (_, item) =>
      typeof item === 'bigint' ? 0 : item,
    ).length;
  for (const shorter of shortenings(example, false)) if (size(shorter) < size(example)) yield shorter;
}
