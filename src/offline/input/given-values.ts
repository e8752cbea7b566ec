import { OPERATIONS, type AdmissionRequest, type Operation } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { finderBy } from '../../values/group-by.ts';
import { setOwn, type JsonObject } from '../../values/json.ts';
import { overlay, splitDottedKey } from '../../values/json/overlay.ts';
import type { Values } from './file-schemas.ts';
import { refuse } from './input-error.ts';

const named = finderBy(({ name }: { name?: string }) => name);

/** The values for one policy and resource. Without a policy, the global ones. */
export function resourceValues(values: Values, policy: string | undefined, resource: string | undefined): JsonObject {
  const specific = named(values.policies ?? [], policy).flatMap(({ resources }) => named(resources ?? [], resource));
  return specific.reduce((all, each) => ({ ...all, ...each.values }), values.globalValues ?? {});
}

export function ruleValues(values: Values, policy: string, rule: string): JsonObject {
  const given = (values.policies ?? [])
    .filter(({ name }) => name === policy)
    .flatMap(({ rules }) => rules ?? [])
    .find(({ name }) => name === rule);
  // Kyverno gives every element the first of the listed values.
  const firsts = Object.entries(given?.foreachValues ?? {}).map(([key, [first = null]]) => [key, first]);
  return { ...given?.values, ...Object.fromEntries(firsts) };
}

/** The names of all the variables that the values give. For `team.lead`, that is `team`. */
export function variablesIn({ globalValues, policies = [] }: Values = {}): string[] {
  const maps = policies.flatMap(({ resources = [], rules = [] }) => [
    ...resources.map(({ values }) => values),
    ...rules.flatMap(({ values, foreachValues }) => [values, foreachValues]),
  ]);
  const keys = [globalValues, ...maps].flatMap((map) => Object.keys(map ?? {}));
  return [...new Set(keys.flatMap((key) => splitDottedKey(key).slice(0, 1)))];
}

export function operationIn(values: JsonObject): Operation | undefined {
  const given = values['request.operation'];
  if (given === undefined || given === '') return undefined;
  return (
    OPERATIONS.find((operation) => operation === given) ??
    refuse(`request.operation must be one of ${OPERATIONS.join(', ')}, not "${String(given)}"`)
  );
}

/** Values under `request.object` and `request.oldObject` change the object itself. The rest stay variables. */
export function applyValues(
  admission: AdmissionRequest,
  values: JsonObject,
): { admission: AdmissionRequest; variables: JsonObject } {
  const changed = { ...admission };
  const variables: JsonObject = {};
  for (const [key, value] of Object.entries(values)) {
    const [root, field, ...path] = splitDottedKey(key);
    if (root === 'request' && (field === 'object' || field === 'oldObject') && changed[field]) {
      changed[field] = overlay(changed[field], value, path) as Resource;
    } else if (key !== 'request.operation') {
      setOwn(variables, key, value);
    }
  }
  return { admission: changed, variables };
}

/** The Namespaces that a values file describes. */
export function namespacesIn({ namespaces = [], namespaceSelector = [] }: Values): Resource[] {
  return [...namespaces, ...namespaceSelector.map(({ name, labels = {} }) => ({ metadata: { name, labels } }))].map(
    (namespace) => ({ ...namespace, apiVersion: 'v1', kind: 'Namespace' }),
  );
}
