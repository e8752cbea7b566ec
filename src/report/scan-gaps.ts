// Finds the kinds that the scan cannot see. For example, a rule about Pods and Secrets may pass on every stored result
// only because the scan may not read Secrets.
import { tolerate } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { scanTypes, typeKey } from '../cluster/scan-types.ts';
import type { Installed } from '../controllers/installed.ts';
import { canOwnReport } from '../controllers/reports/settings.ts';
import type { ApiResource } from '../kube/discovery.ts';
import type { Policy } from '../runtime/rule.ts';
import { valueAt } from '../values/json.ts';
import { nameOf } from './policies.ts';
import type { Assessment } from './results.ts';

const ACCESS_REVIEWS = { group: 'authorization.k8s.io', version: 'v1', resource: 'subjectaccessreviews' };

/** Finds the Audit policies whose results may lack a whole kind, each with the reason. */
export async function scanGaps(
  cluster: Cluster,
  policies: readonly Policy[],
  { scanner }: Installed,
  assessments: readonly Assessment[],
): Promise<Map<Policy, string>> {
  const reported = new Map<string, Set<string>>();
  for (const { kind, findings } of assessments) {
    if (!reported.has(kind)) reported.set(kind, new Set());
    for (const { check } of findings) reported.get(kind)?.add(check.policy);
  }
  const answers = new Map<ApiResource, boolean | undefined>();
  const gaps = new Map<Policy, string>();
  for (const policy of policies) {
    for (const rule of policy.rules.filter(({ audits }) => audits)) {
      for (const type of scanTypes(cluster.discovery.current, rule.targets)) {
        if (policy.namespace && !type.namespaced) continue;
        if (!answers.has(type)) answers.set(type, scanner && (await mayList(cluster, scanner, type)));
        const isReported = [nameOf(policy), policy.name].some((name) => reported.get(type.kind)?.has(name));
        if (!canOwnReport(type)) gaps.set(policy, `no report is written on ${typeKey(type)}`);
        else if (answers.get(type) === false) gaps.set(policy, `the scan may not list ${typeKey(type)}`);
        // Where the API server cannot be asked, only results show that a kind is scanned. The default roles cover
        // the kinds that autogen adds.
        else if (answers.get(type) === undefined && !rule.autogen && !isReported)
          gaps.set(policy, `it has no stored result on ${typeKey(type)}, which the scan may lack the right to list`);
      }
    }
  }
  return gaps;
}

/** Gives undefined if the user may not ask about the rights of another. */
async function mayList(
  { api }: Cluster,
  { namespace, name }: NonNullable<Installed['scanner']>,
  { group, resource }: ApiResource,
): Promise<boolean | undefined> {
  const spec = {
    user: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`],
    resourceAttributes: { verb: 'list', group, resource },
  };
  const review = await tolerate(api.create(ACCESS_REVIEWS, { spec }), 403);
  return review && valueAt(review, ['status', 'allowed']) === true;
}
