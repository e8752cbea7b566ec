import { CONTAINER_LISTS } from '../../../kube/pod-controllers.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json, type JsonObject, type JsonPath } from '../../../values/json.ts';
import { templatePathIn } from '../../pod-templates.ts';
import { meter } from '../../../values/meter.ts';

/** A Pod's spec or one of its containers. */
export interface PodPart {
  /** The path starts at the Pod. */
  readonly path: JsonPath;
  readonly value: JsonObject;
}

export interface Pod {
  /** This is the path of a controller's template, and is empty for a Pod. */
  readonly path: JsonPath;
  readonly annotations: JsonObject;
  readonly spec: PodPart;
  readonly containers: readonly PodPart[];
}

export function podOf(scope: Scope): Pod {
  const path = templatePathIn(scope);
  if (!path) throw unreadable('could not find correct resource type');
  const pod = path.reduce<JsonObject>((parent, key) => asMap(parent[key], key), scope.resource);
  const spec = asMap(pod.spec, 'spec');
  return {
    path,
    annotations: asMap(asMap(pod.metadata, 'metadata').annotations, 'annotations'),
    spec: { path: ['spec'], value: spec },
    containers: CONTAINER_LISTS.flatMap((list) =>
      asList(spec[list], list).map((container, at) => ({ path: ['spec', list, at], value: asMap(container, list) })),
    ),
  };
}

// A field of the wrong shape is an error, since to read it as unset could hide a violation.
export function asMap(value: Json | undefined, name: string | undefined): JsonObject {
  if (isObject(value)) return value;
  if (value === undefined || value === null) return {};
  throw unreadable(`${name} is not a map`);
}

export function asList(value: Json | undefined, name: string | undefined): readonly Json[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value)) throw unreadable(`${name} is not a list`);
  // Each item may be a finding, which is then sorted, tried against the exclusions and described.
  meter(50 * value.length);
  return value;
}

export function unreadable(cause: string): EvaluationError {
  return new EvaluationError(`Error while getting new resource: ${cause}`);
}
