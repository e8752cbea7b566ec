import type { Resource } from '../kube/resource.ts';
import type { JsonObject } from '../values/json.ts';
import { cleanupAccountName, labelled, type Installation } from './installation.ts';
import { clusterRights, generateRights, namespaceRights, viewerRights } from './rights.ts';

const GROUP = 'rbac.authorization.k8s.io';
const RBAC = `${GROUP}/v1`;

/** The service accounts, their roles and the bindings between them. */
export function accessObjects(installation: Installation): Resource[] {
  const { name, namespace, shadow } = installation;
  const account = (accountName: string, fields?: JsonObject): Resource =>
    labelled(installation, 'v1', 'ServiceAccount', { name: accountName, namespace }, fields);
  const binding = (kind: string, role: string, metadata: { name: string }, subject = name): Resource =>
    labelled(installation, RBAC, `${kind}Binding`, metadata, {
      roleRef: { apiGroup: GROUP, kind, name: role },
      subjects: [{ kind: 'ServiceAccount', name: subject, namespace }],
    });
  const grant = (suffix: string, fields: JsonObject, subject?: string): Resource[] => {
    const metadata = { name: `${name}:${suffix}` };
    return [
      labelled(installation, RBAC, 'ClusterRole', metadata, fields),
      binding('ClusterRole', metadata.name, metadata, subject),
    ];
  };

  const local = { name, namespace };
  const always = [
    account(name),
    labelled(installation, RBAC, 'Role', local, { rules: namespaceRights(installation) }),
    binding('Role', name, local),
    binding('ClusterRole', 'view', { name: `${name}:view` }),
    ...grant('core', { rules: clusterRights(installation) }),
    ...grant('granted', aggregating(shadow ? ['admission'] : ['admission', 'background', 'reports'], shadow)),
  ];
  if (shadow) return always;
  const viewer = { name: `${name}:viewer`, labels: { [`${GROUP}/aggregate-to-view`]: 'true' } };
  return [
    ...always,
    ...grant('generate', { rules: generateRights() }),
    // Whoever can label an object can have it deleted, so cleanup does not get the server's rights.
    account(cleanupAccountName(installation), { automountServiceAccountToken: false }),
    ...grant('cleanup', aggregating(['cleanup'], shadow), cleanupAccountName(installation)),
    labelled(installation, RBAC, 'ClusterRole', viewer, { rules: viewerRights() }),
  ];
}

/** Takes in the roles that users wrote for Kyverno's controllers. Beside Kyverno, the older labels would match its own. */
function aggregating(controllers: string[], besideKyverno: boolean): JsonObject {
  const clusterRoleSelectors = controllers.flatMap((controller): JsonObject[] => {
    const current = { matchLabels: { [`rbac.kyverno.io/aggregate-to-${controller}-controller`]: 'true' } };
    const older = {
      matchLabels: {
        'app.kubernetes.io/component': `${controller}-controller`,
        'app.kubernetes.io/instance': 'kyverno',
        'app.kubernetes.io/part-of': 'kyverno',
      },
    };
    return besideKyverno ? [current] : [current, older];
  });
  return { aggregationRule: { clusterRoleSelectors } };
}
