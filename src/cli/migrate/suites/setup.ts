// A test's values file gives a classic rule the results of its lookups, and a CEL policy ignores it. This file works
// out the request, the user and the resources with which a CEL policy sees the same values.
import { definitionOf, type StandIns, standInsFor } from '../../../convert/stand-ins/context.ts';
import type { Operation } from '../../../kube/admission.ts';
import { builtinDiscovery } from '../../../kube/builtin.ts';
import type { Discovery } from '../../../kube/discovery.ts';
import { guessPlural } from '../../../kube/plural.ts';
import { kindOf, type Resource } from '../../../kube/resource.ts';
import type { Values } from '../../../offline/input/file-schemas.ts';
import { operationIn, resourceValues, ruleValues } from '../../../offline/input/given-values.ts';
import type { ClassicPolicy } from '../../../policy/types.ts';
import { deepEqual, type Json, type JsonObject } from '../../../values/json.ts';
import { identityOf, type PolicyMigration } from '../plan.ts';

export interface TestSetup extends StandIns {
  /** Values under `request.object` and `request.oldObject`, which change the object itself. */
  readonly objectValues: JsonObject;
  readonly username: string | undefined;
}

export const NO_SETUP: TestSetup = { resources: [], images: [], objectValues: {}, username: undefined };

export interface RequiredSetup {
  readonly setup: TestSetup;
  readonly operation: Operation | undefined;
  /** The names of the values that the classic rule was given. */
  readonly given: readonly string[];
}

export function requiredSetupOf(
  { policy, options }: PolicyMigration,
  ruleNames: readonly string[],
  resource: Resource,
  values: Values,
): RequiredSetup {
  const { metadata, spec } = policy.value as ClassicPolicy;
  const name = metadata?.name ?? '';
  const own = resourceValues(values, name, resource.metadata?.name);
  const all = Object.assign({}, own, ...ruleNames.map((rule) => ruleValues(values, name, rule))) as JsonObject;
  const rules = (spec.rules ?? []).filter((rule) => ruleNames.includes(rule.name));
  const isOwn = (key: string): boolean => !deepEqual(all[key], values.globalValues?.[key]);
  const objectValues = Object.entries(all).filter(
    ([key]) => /^request\.(?:object|oldObject)\b/.test(key) && isOwn(key),
  );
  const { serviceAccountName: account, serviceAccountNamespace: home = 'default' } = all;
  const user =
    all['request.userInfo.username'] ?? (account && `system:serviceaccount:${String(home)}:${String(account)}`);
  return {
    setup: {
      ...standInsFor(rules, all, resource, options.catalog?.discovery),
      objectValues: Object.fromEntries(objectValues),
      username: user ? String(user) : undefined,
    },
    operation: isOwn('request.operation') ? operationIn(own) : undefined,
    given: Object.keys(all).filter((key) => key !== 'request.operation'),
  };
}

/** Gives undefined if the two differ in the request. Only a run shows whether their stand-in resources conflict. */
export function combineSetups(one: TestSetup, other: TestSetup): TestSetup | undefined {
  if (!deepEqual(one.objectValues, other.objectValues) || one.username !== other.username) return undefined;
  const union = <T>(first: readonly T[], second: readonly T[], keyOf: (item: T) => Json): T[] => [
    ...first,
    ...second.filter((item) => !first.some((known) => keyOf(known) === keyOf(item))),
  ];
  return {
    ...one,
    resources: union(one.resources, other.resources, identityOf),
    images: union(one.images, other.images, (image) => image['image'] ?? ''),
  };
}

/** On files a custom kind's plural is guessed, so a test needs a CRD for each kind whose guess would be wrong. */
export function definitionsFor(resources: readonly Resource[], discovery: Discovery | undefined): Resource[] {
  const rows = new Set(
    resources.map((resource) =>
      builtinDiscovery().findKind(kindOf(resource)) ? undefined : discovery?.findKind(kindOf(resource)),
    ),
  );
  return [...rows].flatMap((row) => (row && row.resource !== guessPlural(row.kind) ? [definitionOf(row)] : []));
}

/**
 * A lookup also finds the resources under test, which the values did not hold. An empty resource of the same name in
 * the context file hides each of them.
 */
export function withSubjectsHidden(subjects: readonly Resource[], setup: TestSetup): TestSetup {
  const namesakes = subjects
    .filter(({ kind }) => setup.resources.some((each) => each.kind === kind))
    .map(({ apiVersion = '', kind = '', metadata: { name = '', namespace } = {} }) => ({
      apiVersion,
      kind,
      metadata: { name, ...(namespace && { namespace }) },
    }));
  return { ...setup, resources: [...setup.resources, ...namesakes] };
}
