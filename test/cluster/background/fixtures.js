import { randomUUID } from 'node:crypto';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { installCrds } from '../thyra.js';
import { exchange } from '../http.js';

export const core = (kind, namespace, name, rest = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...(namespace && { namespace }), ...metadata },
  ...rest,
});

export const clusterPolicy = (name, rule, spec = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name },
  spec: { ...spec, rules: [{ name: 'rule', ...rule }] },
});

export const matching = (kind, labels) => ({
  any: [{ resources: { kinds: [kind], ...(labels && { selector: { matchLabels: labels } }) } }],
});

export async function startCluster(options) {
  const cluster = await startControlPlane(options);
  await installCrds(cluster);
  return cluster;
}

export const pendingRecords = (cluster) => cluster.list('kyverno.io/v2', 'UpdateRequest');

export const reportsOf = (cluster) => cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport');

/** The sum, over replicas and labels, of the series that start with `prefix`. */
export async function metric(replicas, prefix) {
  const pages = await Promise.all(replicas.map((replica) => replica.get('/metrics')));
  const lines = pages.flatMap(({ text }) => text.split('\n')).filter((line) => line.startsWith(prefix));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/** Runs `step` for 0 up to `count`, `width` at a time. */
export async function inParallel(count, width, step) {
  let next = 0;
  const work = async () => {
    while (next < count) await step(next++);
  };
  await Promise.all(Array.from({ length: width }, work));
}

/** The user that `serverKubeconfig` acts as. */
export const SERVER = 'system:serviceaccount:default:thyra';

/** Gives a user some RBAC rules, in one namespace or in all. What it returns takes them away. Both wait for the effect. */
export async function grant(cluster, user, rules, namespace) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const [apiVersion, name] = [`${apiGroup}/v1`, randomUUID()];
  // The role also holds a right that no other does, which shows when the authorizer has seen it.
  const marker = { apiGroups: [''], resources: ['markers'], verbs: ['get'], resourceNames: [name] };
  const binding = {
    apiVersion,
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name, namespace },
    roleRef: { apiGroup, kind: 'ClusterRole', name },
    subjects: [{ apiGroup, kind: 'User', name: user }],
  };
  const until = (allowed) =>
    eventually(async () => {
      const spec = { user, resourceAttributes: { verb: 'get', resource: 'markers', name, namespace } };
      const review = await cluster.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
      return review.status.allowed === allowed;
    });
  await cluster.create({ apiVersion, kind: 'ClusterRole', metadata: { name }, rules: [...rules, marker] });
  await cluster.create(binding);
  await until(true);
  return () => cluster.delete(binding).then(() => until(false));
}

/** A kubeconfig with every right but those on some core resources. Secrets in the server's namespace stay open to it. */
export async function serverKubeconfig(cluster, except) {
  const groups = (await cluster.request('GET', '/apis')).groups.map(({ name }) => name);
  const names = (await cluster.request('GET', '/api/v1')).resources.map(({ name }) => name);
  await cluster.apply([core('Namespace', '', 'kyverno'), core('ServiceAccount', 'default', 'thyra')]);
  await grant(cluster, SERVER, [
    { apiGroups: groups, resources: ['*'], verbs: ['*'] },
    { apiGroups: [''], resources: names.filter((name) => !except.includes(name)), verbs: ['*'] },
  ]);
  await grant(cluster, SERVER, [{ apiGroups: [''], resources: ['secrets'], verbs: ['*'] }], 'kyverno');
  return cluster.serviceAccountKubeconfig('default', 'thyra');
}

/** Sends a server a review that no API server sent, about a core kind in the namespace `default`. */
export const sendReview = (url, kind, request) =>
  exchange(url, {
    rejectUnauthorized: false,
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      request: {
        uid: randomUUID(),
        kind: { group: '', version: 'v1', kind },
        resource: { group: '', version: 'v1', resource: `${kind.toLowerCase()}s` },
        namespace: 'default',
        name: (request.object ?? request.oldObject).metadata.name,
        userInfo: { username: 'mallory' },
        ...request,
      },
    }),
  });

/** Has a quota refuse every new object of a kind in one namespace. What it returns ends that. */
export async function refuseCreation(cluster, namespace, apiVersion, kind) {
  const hard = { [`count/${kind.toLowerCase()}s.${apiVersion.split('/')[0]}`]: '0' };
  const quota = await cluster.create(core('ResourceQuota', namespace, 'none', { spec: { hard } }));
  // No controller manager runs, so nothing else would count the objects.
  await cluster.request('PUT', `${await cluster.pathOf(quota)}/status`, { ...quota, status: { hard, used: hard } });
  const probe = { apiVersion, kind, metadata: { name: 'probe', namespace } };
  await eventually(() =>
    cluster.create(probe, { dryRun: 'All' }).then(
      () => false,
      ({ message }) => message.includes('exceeded quota'),
    ),
  );
  return () => cluster.delete(quota);
}
