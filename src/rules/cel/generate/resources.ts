import { toJson, type Value } from '../../../cel/index.ts';
import { kindOf, type Resource } from '../../../kube/resource.ts';
import type { GeneratedResource } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json, type JsonObject } from '../../../values/json.ts';
import type { Generation } from '../run.ts';
import { originLabels, sourceLabels, withLabels } from '../../classic/generate/labels.ts';

const MAX_GENERATED = 10_000;

/** The API server sets these fields, and refuses them in a resource that is to be created. */
const SERVER_FIELDS = ['uid', 'resourceVersion', 'selfLink', 'creationTimestamp', 'managedFields'];

/** Makes what a policy asked for ready to be written: placed, labelled, and cleared of another object's identity. */
export function finishResources({ wanted, fetched }: Generation, scope: Scope): GeneratedResource[] {
  const items = wanted.flatMap(({ namespace, value }) => itemsOf(value).map((item) => ({ namespace, item })));
  if (items.length > MAX_GENERATED) {
    throw new EvaluationError(`a policy may generate at most ${MAX_GENERATED} resources for one trigger`);
  }
  const origin = originLabels(scope.policy, scope.rule.name, scope.resource);
  return items.map(({ namespace, item }) => {
    const given = toResource(toJson(item));
    const resource = place(given, namespace, scope);
    if (!fetched.has(item)) return { resource: withLabels(resource, origin) };
    return { resource: withLabels(resource, { ...origin, ...sourceLabels(given) }), source: given };
  });
}

function itemsOf(value: Value): readonly Value[] {
  const items = isObject(value) ? value['items'] : undefined;
  return Array.isArray(items) && !Object.hasOwn((value as Resource).metadata ?? {}, 'name') ? items : [value];
}

function toResource(value: Json): Resource & { apiVersion: string; kind: string } {
  if (isObject(value) && typeof value['apiVersion'] === 'string' && typeof value['kind'] === 'string') {
    if (isObject(value['metadata'])) return value as Resource & { apiVersion: string; kind: string };
  }
  throw new EvaluationError('a generated resource must have an apiVersion, a kind and metadata');
}

function place(given: Resource & { apiVersion: string; kind: string }, wanted: string, scope: Scope): Resource {
  const { apiVersion, kind } = given;
  const confined = scope.client.confine({ apiVersion, kind, namespace: wanted });
  const isClusterWide = scope.ports.discovery().findKind(kindOf(given))?.namespaced === false;
  const namespace = isClusterWide ? '' : confined.namespace;
  const metadata: JsonObject = { ...given.metadata, namespace };
  for (const field of SERVER_FIELDS) delete metadata[field];
  if (!namespace) delete metadata['namespace'];
  // An owner in another namespace counts as gone, and the garbage collector would delete the copy.
  if (given.metadata?.namespace && given.metadata.namespace !== namespace) delete metadata['ownerReferences'];
  return { ...given, metadata } as Resource;
}
