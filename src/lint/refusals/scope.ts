import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Generate, GenerateForeach } from '../../policy/types.ts';
import type { JsonPath } from '../../values/json.ts';
import { filtersOf } from '../outline/classic.ts';
import { isComputed } from '../outline/templates.ts';
import type { RefusalInput } from './refusal.ts';

/** Namespaces that do not fit the kind, or lie outside a namespaced policy. The engine confines it as it runs, too. */
export function refuseScope(input: RefusalInput): void {
  const { policy, rule, outline, refuse } = input;
  const { generate } = rule;
  const generatePath = [...outline.path, 'generate'];
  if (generate?.foreach)
    generate.foreach.forEach((loop, index) => checkGenerated(loop, [...generatePath, 'foreach', index], input));
  else if (generate) checkGenerated(generate, generatePath, input);

  if (policy.kind !== 'Policy') return;
  for (const { filter, path } of filtersOf(rule.match, [...outline.path, 'match'])) {
    if (!filter.resources?.namespaces?.length) continue;
    refuse(
      [...path, 'resources', 'namespaces'],
      'Filtering namespaces not allowed in namespaced policies',
      'remove it, or write a ClusterPolicy',
    );
  }
  for (const [index, { namespace }] of (rule.mutate?.targets ?? []).entries()) {
    if (namespace)
      checkOwn(namespace, [...outline.path, 'mutate', 'targets', index, 'namespace'], 'change resources in', input);
  }
}

function checkGenerated(
  { apiVersion, kind, namespace, clone, cloneList }: Generate | GenerateForeach,
  path: JsonPath,
  input: RefusalInput,
): void {
  const { policy, catalog, refuse } = input;
  const listed = cloneList?.kinds ?? [];
  const kinds = listed.length > 0 ? listed : [`${apiVersion}/${kind}`];
  const scopes = new Set(
    kinds.flatMap((text) => catalog.find({ ...parseKindSelector(text), resource: '*' })[0]?.namespaced ?? []),
  );
  const [where, given] = listed.length > 0 ? [[...path, 'cloneList'], cloneList?.namespace] : [path, namespace];
  if (scopes.size > 1)
    refuse([...where, 'kinds'], 'mixed scope of target resources is forbidden', 'write one rule for each scope');
  else if (scopes.has(true) && !given)
    refuse(where, 'target namespace must be set for a namespaced resource', 'add namespace');
  else if (scopes.has(false) && given) {
    refuse([...where, 'namespace'], 'target namespace must not be set for a cluster-wide resource', 'remove it');
  }

  if (policy.kind !== 'Policy') return;
  if (scopes.has(false)) refuse(where, 'the target must be a namespaced resource', 'write a ClusterPolicy');
  checkOwn(namespace, [...path, 'namespace'], 'generate resources in', input);
  if (clone?.name) checkOwn(clone.namespace, [...path, 'clone', 'namespace'], 'clone resources from', input);
  if (listed.length > 0)
    checkOwn(cloneList?.namespace, [...path, 'cloneList', 'namespace'], 'clone resources from', input);
}

function checkOwn(namespace = '', path: JsonPath, action: string, { policy, refuse }: RefusalInput): void {
  // In a file, a policy may leave its namespace to whoever applies it.
  const own = policy.metadata?.namespace;
  if (own === undefined ? !isComputed(namespace) : namespace === own) return;
  refuse(path, `a namespaced policy cannot ${action} other namespaces`, "write the policy's own namespace");
}
