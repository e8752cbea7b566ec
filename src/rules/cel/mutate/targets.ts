import { toJson } from '../../../cel/index.ts';
import type { ApiResource } from '../../../kube/discovery.ts';
import { formatApiVersion, kindOf, type Resource } from '../../../kube/resource.ts';
import type { LabelSelector } from '../../../kube/selector.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { type Constraints, coversResource } from '../constraints.ts';
import type { Evaluate } from '../expressions.ts';
import type { PolicyActivation } from '../run.ts';

/** An existing resource to change, and the subresource to write it through. */
export interface FoundTarget {
  readonly resource: Resource;
  readonly subresource: string | undefined;
}

/** Every existing resource that the constraints select. */
export function listTargets(
  constraints: Constraints,
  selector: LabelSelector | undefined,
  scope: Scope,
): FoundTarget[] {
  const rows = new Map<string, ApiResource>();
  for (const row of scope.ports.discovery().resources) {
    const key = `${row.group}/${row.resource}`;
    if (row.subresource || !row.verbs.includes('list') || rows.has(key)) continue;
    if (constraints.targets.some((target) => coversResource(target, row))) rows.set(key, row);
  }
  return mapConcurrently([...rows.values()], (row) =>
    scope.client.listResources({ apiVersion: formatApiVersion(row), kind: row.kind, selector }),
  ).flatMap((resources) => selectTargets(resources, constraints, scope));
}

/** What `targetMatchConstraints.expression` gives: one resource, a list of them, or null. */
export function evaluateTargets(evaluate: Evaluate, constraints: Constraints, run: PolicyActivation): FoundTarget[] {
  const value = toJson(evaluate(run));
  const items = isObject(value) && Array.isArray(value['items']) ? value['items'] : [value ?? []].flat();
  const { scope } = run.host;
  return selectTargets(
    items.map((item) => checkTarget(item, scope)),
    constraints,
    scope,
  );
}

export function selectTargets(resources: readonly Resource[], constraints: Constraints, scope: Scope): FoundTarget[] {
  return resources.flatMap((resource) => {
    const row = scope.ports.discovery().findKind(kindOf(resource));
    if (!row) throw new EvaluationError(`the target's kind ${resource.apiVersion} ${resource.kind} is not known`);
    const named = constraints.targets.find((target) => coversResource(target, row))?.subresource;
    const subresource = named === '*' || !named ? undefined : named;
    const { name, namespace } = resource.metadata ?? {};
    const candidate = { resource: row, subResource: subresource, name, namespace, object: resource };
    return constraints.selects({ ...candidate, operation: 'UPDATE' }, scope) ? [{ resource, subresource }] : [];
  });
}

/** An expression can make up any map, so what it gives is held to the policy's namespace like a lookup. */
function checkTarget(item: Json, { client }: Scope): Resource {
  const { apiVersion, kind, metadata } = (isObject(item) ? item : {}) as Resource;
  if (!apiVersion || !kind || !metadata?.name) throw new EvaluationError('a target is not a Kubernetes object');
  const { namespace } = client.confine({ apiVersion, kind, namespace: metadata.namespace });
  if (namespace !== metadata.namespace) throw new EvaluationError(`a target must be in namespace ${namespace}`);
  return item as Resource;
}
