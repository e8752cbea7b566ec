import type { Value } from '../../cel/index.ts';
import { parseApiVersion, type Resource } from '../../kube/resource.ts';
import type { ParamKind, ParamRef } from '../../policy/types.ts';
import type { Scope } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isAboutNamespace } from './run.ts';

/** The values of `params`. The policy runs once for each. */
export type Params = (scope: Scope) => readonly Value[];

const NO_PARAMS: readonly Value[] = [null];

/**
 * Kyverno hands a native policy all that a selector finds as one list, where the API server runs it once for each.
 * `asList` keeps a policy that was written for the first working.
 */
export function compileParams(
  kind: ParamKind | undefined,
  ref: ParamRef | undefined,
  location: SourceLocation,
  asList = false,
): Params {
  if (!kind || !ref) return () => NO_PARAMS;
  location.reads.lookUp({ verb: ref.name ? 'get' : 'list', ...kind, namespace: ref.namespace, name: ref.name });
  return (scope) => {
    const found = findParams(kind, ref, scope);
    if (found.length === 0 && ref.parameterNotFoundAction !== 'Allow') throw new EvaluationError('no params found');
    const isList = asList && found.length > 0 && !found.some((param) => Object.hasOwn(param, 'items'));
    return isList ? [{ items: found }] : found;
  };
}

function findParams({ apiVersion = '', kind = '' }: ParamKind, ref: ParamRef, scope: Scope): Resource[] {
  const { admission, client } = scope;
  const namespaced = scope.ports.discovery().findKind({ ...parseApiVersion(apiVersion), kind })?.namespaced ?? true;
  if (!namespaced && ref.namespace) {
    throw new EvaluationError('paramRef.namespace must not be provided for a cluster-scoped `paramKind`');
  }
  const namespace = namespaced ? ref.namespace || (isAboutNamespace(admission) ? '' : admission.namespace) : undefined;
  if (namespaced && !namespace) {
    throw new EvaluationError("can't use namespaced paramRef to match cluster-scoped resources");
  }
  if (!ref.name)
    return ref.selector ? client.listResources({ apiVersion, kind, namespace, selector: ref.selector }) : [];
  const param = client.getResource({ apiVersion, kind, namespace, name: ref.name });
  return param ? [param] : [];
}
