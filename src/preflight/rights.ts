import { scanTypes, typeKey } from '../cluster/scan-types.ts';
import { neededRights, servedType, type Need } from '../controllers/framework/rights.ts';
import { TTL_LABEL } from '../rules/expiry.ts';
import { groupBy } from '../values/group-by.ts';
import { objectAt } from '../values/json.ts';
import { someOf } from '../values/text/some-of.ts';
import { readGrants, unmetVerbs, type Grant, type Grants } from './grants.ts';
import { listServed, nameOf, storedTypes, type Hazard, type Inspection } from './inspection.ts';

const ACCOUNTS = {
  server: { name: 'thyra', value: 'rbac.extraRules', label: 'background' },
  cleanup: { name: 'thyra-cleanup-controller', value: 'rbac.cleanupRules', label: 'cleanup' },
};

/** Finds the rights that policies, scans, GlobalContextEntries and the ttl label need, and that Thyra would lack. */
export async function checkRights(inspection: Inspection): Promise<Hazard[]> {
  const { cluster, set, documents, values } = inspection;
  const discovery = cluster.discovery.current;
  const grants = await readGrants(inspection);
  const isOn = (controller: string): boolean => objectAt(values, 'controllers')[controller] !== false;
  const scanner = isOn('scan') && isOn('reports') ? grants.ofKyverno('reports') : [];

  const ofPolicies = set.policies.flatMap((policy) => {
    const subject = nameOf(policy.document.value);
    const { server, cleanup } = neededRights(policy, discovery);
    const lookups = policy.rules
      .flatMap(({ reads }) => reads.lookups)
      .flatMap(({ verb, ...lookup }): Need[] => {
        const type = servedType(lookup, discovery);
        return type ? [{ ...lookup, type, verbs: [verb], namespace: policy.namespace ?? lookup.namespace }] : [];
      });
    const scanned = policy.background ? policy.rules.filter(({ work }) => !work).flatMap(({ targets }) => targets) : [];
    // If Kyverno may not scan a kind either, the switch loses no reports on it.
    const scans = scanTypes(discovery, scanned)
      .map((type) => ({ type, verbs: ['get', 'list', 'watch'] }))
      .filter((need) => holds(scanner, need));
    return [
      ...missingRights(grants, 'server', subject, [...server, ...lookups, ...scans]),
      ...missingRights(grants, 'cleanup', subject, cleanup),
    ];
  });
  const ofEntries = documents.flatMap(({ value }) => {
    const { group = '', resource, namespace } = objectAt(value, 'spec', 'kubernetesResource') as Record<string, string>;
    const type = resource && discovery.findResource({ group, resource });
    return type ? missingRights(grants, 'server', nameOf(value), [{ type, namespace, verbs: ['list', 'watch'] }]) : [];
  });
  return [...ofPolicies, ...ofEntries, ...(isOn('cleanup') ? await checkTtlLabel(inspection, grants) : [])];
}

function holds(grants: readonly Grant[], need: Need): boolean {
  return unmetVerbs(grants, need).length === 0;
}

async function checkTtlLabel({ cluster }: Inspection, grants: Grants): Promise<Hazard[]> {
  const hazards: Hazard[] = [];
  const before = grants.ofKyverno('cleanup');
  for (const type of storedTypes(cluster)) {
    const need = { type, verbs: ['list', 'watch', 'delete'] };
    if (!holds(before, need) || holds(grants.cleanup, need)) continue;
    const labelled = await listServed(cluster, { ...type, metadataOnly: true, labelSelector: TTL_LABEL });
    if (labelled.length > 0) hazards.push(...missingRights(grants, 'cleanup', `ttl/${typeKey(type)}`, [need]));
  }
  return hazards;
}

function missingRights(
  grants: Grants,
  account: keyof typeof ACCOUNTS,
  subject: string,
  needs: readonly Need[],
): Hazard[] {
  const resourceOf = ({ type, subresource }: Need): string => type.resource + (subresource ? `/${subresource}` : '');
  const unmet = [...groupBy(needs, (need) => `${need.type.group} ${resourceOf(need)}`).values()].flatMap((ofType) => {
    const verbs = [...new Set(ofType.flatMap((need) => unmetVerbs(grants[account], need)))];
    const [need] = ofType as [Need];
    return verbs.length > 0 ? [{ verbs, group: need.type.group, resource: resourceOf(need) }] : [];
  });
  if (unmet.length === 0) return [];
  const { name, value, label } = ACCOUNTS[account];
  const rules = unmet.map(
    ({ group, resource, verbs }) => `{apiGroups: ["${group}"], resources: [${resource}], verbs: [${verbs.join(', ')}]}`,
  );
  return [
    {
      check: 'rights',
      subject,
      problem: `The account ${name} will lack these rights: ${someOf(unmet.map(({ verbs, resource }) => `${verbs.join('/')} ${resource}`))}.`,
      remedy: `Create a ClusterRole with the label rbac.kyverno.io/aggregate-to-${label}-controller=true and the rules ${rules.join(', ')}. The value ${value} takes them too.`,
    },
  ];
}
