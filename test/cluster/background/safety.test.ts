// Background work acts only on changes that really happened, and loses none of them.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../../src/cluster/cluster.ts';
import { livePorts } from '../../../src/cluster/live-ports.ts';
import { Approvals } from '../../../src/controllers/authors/approvals.ts';
import { Rechecker } from '../../../src/controllers/authors/recheck.ts';
import { compile } from '../../../src/engine/compile.ts';
import { mayUsePullSecrets } from '../../../src/rules/hold.ts';
import { eventually } from '../eventually.js';
import { enforce, startThyra } from '../thyra.js';
import {
  clusterPolicy,
  core,
  grant,
  pendingRecords,
  reportsOf,
  sendReview,
  SERVER,
  serverKubeconfig,
  startCluster,
} from './fixtures.js';
import { TENANT_BASICS, TENANT_CASES } from './tenant-cases.js';

let cluster, thyra;
beforeAll(async () => {
  cluster = await startCluster();
  const kubeconfig = await serverKubeconfig(cluster, ['secrets', 'limitranges']);
  thyra = await startThyra(cluster, { kubeconfig, flags: ['--lease-seconds=8', '--shutdown-delay=0s'] });
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

const map = (name, data?, metadata?) => core('ConfigMap', 'default', name, data && { data }, metadata);
const account = (name, labels?) => core('ServiceAccount', 'default', name, {}, { labels });
const on = (kind, name, ...operations) => ({ any: [{ resources: { kinds: [kind], names: [name], operations } }] });
const making = (name, data, rest = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  namespace: 'default',
  name,
  data: { data },
  ...rest,
});
const as = async (user, method, object, body?, suffix = '') =>
  cluster.request(method, (await cluster.pathOf(object)) + suffix, body, { 'impersonate-user': user });
const holds = (name, data) => eventually(async () => expect((await cluster.get(map(name)))?.data).toEqual(data));
const goes = (name) => eventually(async () => expect(await cluster.get(map(name))).toBeUndefined());
const recordsOf = async (policy) => (await pendingRecords(cluster)).filter(({ spec }) => spec.policy === policy);
const settles = (policy) => eventually(async () => expect(await recordsOf(policy)).toEqual([]));
const made = async (policy) =>
  (await cluster.list('v1', 'ConfigMap', { labelSelector: `generate.kyverno.io/policy-name=${policy}` })).map(
    ({ metadata }) => metadata.name,
  );

/** Each request that the rule acts on leaves a ConfigMap that names its user. */
const naming = (name, match) =>
  clusterPolicy(
    name,
    { match, generate: making(`${name}-{{ request.userInfo.username }}`, {}) },
    { background: false },
  );

/** Sends the test server a review that no API server sent. */
const forge = (request, path = '/validate/fail') =>
  sendReview(`${thyra.url}${path}`, 'ServiceAccount', request).then(({ status }) => expect(status).toBe(200));

describe.concurrent('a review is only a hint', () => {
  beforeAll(async () => {
    const rules = [{ apiGroups: [''], resources: ['serviceaccounts', 'pods/exec'], verbs: ['*'] }];
    rules.push({ apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles'], verbs: ['patch'] });
    for (const user of ['alice', 'mallory', 'trudy']) await grant(cluster, user, rules);
  });

  test('forged reviews cause nothing, even when a real change follows', async () => {
    const stored = await cluster.create(account('forged'));
    await enforce(cluster, naming('forged', on('ServiceAccount', 'forged*', 'CREATE', 'UPDATE', 'DELETE')));
    const labelled = (labels) => ({ ...stored, metadata: { ...stored.metadata, labels } });
    await forge({ operation: 'CREATE', object: stored });
    await forge({ operation: 'DELETE', oldObject: core('ServiceAccount', 'default', 'forged-2', {}, { uid: 'none' }) });
    await forge({ operation: 'UPDATE', oldObject: stored, object: stored });
    await forge({ operation: 'UPDATE', oldObject: labelled({ was: 'never' }), object: stored });
    await forge({ operation: 'UPDATE', oldObject: stored, object: labelled({ a: 'b' }) });
    await as('alice', 'PATCH', stored, { metadata: { labels: { a: 'b', c: 'd' } } });
    await settles('forged');
    await forge({ operation: 'DELETE', oldObject: stored });
    await as('alice', 'DELETE', stored);
    await settles('forged');
    expect(await made('forged')).toEqual(['forged-alice']);
  });

  test('a request that another webhook denies is not credited with the same change by someone else', async () => {
    const stored = await cluster.create(account('rival'));
    const [{ resources }] = on('ServiceAccount', 'rival', 'UPDATE').any;
    await enforce(cluster, naming('rival', { any: [{ resources, subjects: [{ kind: 'User', name: 'mallory' }] }] }));
    // To Thyra, a request that a stranger's webhook denied is a review that nothing follows.
    await forge({
      operation: 'UPDATE',
      oldObject: stored,
      object: { ...stored, metadata: { ...stored.metadata, labels: { a: 'b' } } },
    });
    await eventually(async () => expect(await recordsOf('rival')).toHaveLength(1));
    await as('alice', 'PATCH', stored, { metadata: { labels: { a: 'b' } } });
    await settles('rival');
    expect(await made('rival')).toEqual([]);
  });

  test('nor with another change, of which Thyra gets no review', async () => {
    const stored = await cluster.create(
      core('Pod', 'default', 'unseen', { spec: { containers: [{ name: 'a', image: 'a' }] } }),
    );
    await enforce(cluster, naming('unseen', on('Pod', 'unseen', 'UPDATE')));
    await forge({
      kind: { group: '', version: 'v1', kind: 'Pod' },
      resource: { group: '', version: 'v1', resource: 'pods' },
      operation: 'UPDATE',
      oldObject: stored,
      object: { ...stored, metadata: { ...stored.metadata, labels: { a: 'b' } } },
    });
    await eventually(async () => expect(await recordsOf('unseen')).toHaveLength(1));
    await cluster.request('PATCH', `${await cluster.pathOf(stored)}/status`, { status: { message: 'changed' } });
    await settles('unseen');
    expect(await made('unseen')).toEqual([]);
  });

  test('a deletion that was denied is not credited with a later one that the rule does not match', async () => {
    const [spared, real] = await Promise.all(
      ['doomed-spared', 'doomed-real'].map((name) => cluster.create(account(name, { doomed: 'yes' }))),
    );
    const [{ resources }] = on('ServiceAccount', 'doomed-*', 'DELETE').any;
    const match = { any: [{ resources: { ...resources, selector: { matchLabels: { doomed: 'yes' } } } }] };
    await enforce(cluster, clusterPolicy('doomed', { match, generate: making('{{ request.name }}', {}) }));
    await forge({ operation: 'DELETE', oldObject: spared });
    await eventually(async () => expect(await recordsOf('doomed')).toHaveLength(1));
    await as('alice', 'PATCH', spared, { metadata: { labels: { doomed: 'no' } } });
    for (const each of [real, spared]) await as('alice', 'DELETE', each);
    await settles('doomed');
    expect(await made('doomed')).toEqual(['doomed-real']);
  });

  test('a call that another policy denies generates nothing, and one that is allowed does', async () => {
    const pod = await cluster.create(
      core('Pod', 'default', 'shell', { spec: { containers: [{ name: 'a', image: 'a' }] } }),
    );
    await enforce(cluster, naming('exec', { any: [{ resources: { kinds: ['Pod/exec'] } }] }));
    await enforce(cluster, {
      apiVersion: 'policies.kyverno.io/v1',
      kind: 'ValidatingPolicy',
      metadata: { name: 'not-trudy' },
      spec: {
        validationActions: ['Deny'],
        evaluation: { background: { enabled: false } },
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CONNECT'], resources: ['pods/exec'] }],
        },
        validations: [{ expression: "request.userInfo.username != 'trudy'" }],
      },
    });
    const service = createServer((_, reply) => setTimeout(() => reply.end('{"ok":false}'), 3500));
    await once(service.listen(0, '127.0.0.1').unref(), 'listening');
    const slowly = {
      match: { any: [{ resources: { kinds: ['Pod/exec'] }, subjects: [{ kind: 'User', name: 'mallory' }] }] },
      context: [{ name: 'answer', apiCall: { service: { url: `http://127.0.0.1:${service.address().port}` } } }],
      validate: {
        failureAction: 'Enforce',
        deny: { conditions: { all: [{ key: '{{ answer.ok }}', operator: 'Equals', value: false }] } },
      },
    };
    await enforce(cluster, clusterPolicy('not-mallory', slowly, { background: false, failurePolicy: 'Ignore' }));
    const exec = (user) => as(user, 'POST', pod, undefined, '/exec?command=true&stdout=true');
    for (const user of ['trudy', 'mallory']) await expect(exec(user)).rejects.toThrow('denied');
    await expect(exec('alice')).rejects.toThrow('does not have a host');
    await settles('exec');
    expect(await made('exec')).toEqual(['exec-alice']);
  });

  test('an update counts though its empty list is stored as null', async () => {
    const role = { ...core('Role', 'default', 'emptied'), apiVersion: 'rbac.authorization.k8s.io/v1' };
    await cluster.create({ ...role, rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
    await enforce(cluster, naming('emptied', on('Role', 'emptied', 'UPDATE')));
    await as('alice', 'PATCH', role, { rules: [] });
    await settles('emptied');
    expect(await made('emptied')).toEqual(['emptied-alice']);
  });

  test('each of many quick updates is credited to its own user', async () => {
    const stored = await cluster.create(account('busy'));
    await enforce(cluster, naming('busy', on('ServiceAccount', 'busy', 'UPDATE')));
    const users = Array.from({ length: 12 }, (_, at) => `user-${at}`);
    const path = await cluster.pathOf(stored);
    for (const user of users) {
      const headers = { 'impersonate-user': user, 'impersonate-group': 'system:masters' };
      await cluster.request('PATCH', path, { metadata: { labels: { by: user } } }, headers);
    }
    await settles('busy');
    expect((await made('busy')).sort()).toEqual(users.map((user) => `busy-${user}`).sort());
  });
});

describe.concurrent("a namespaced policy lends its author none of the server's rights", () => {
  let client, approvals;
  beforeAll(async () => {
    await cluster.create(core('Namespace', '', 'tenant'));
    client = await Cluster.open({ kubeconfig: cluster.kubeconfig });
    approvals = new Approvals(client, { name: 'kyverno', namespace: 'kyverno' });
    await approvals.ready;
  });
  afterAll(() => client?.close());

  const reading = (resource) => [{ apiGroups: [''], resources: [resource], verbs: ['get'] }];
  const tenantPolicy = (name, rule) => ({
    ...clusterPolicy(name, { match: on('ServiceAccount', name), ...rule }, { background: false }),
    kind: 'Policy',
    metadata: { name, namespace: 'tenant' },
  });
  const write = async (user, policy) =>
    cluster.send('POST', await cluster.collectionPath(policy), policy, {
      'impersonate-user': user,
      'impersonate-extra-token': 'private',
    });
  const takeOver = (user, policy) =>
    as(user, 'PATCH', policy, { metadata: { annotations: { 'thyra.io/take-over': user } } });

  test('its rules wait while its author lacks a right, or until another takes it over', async () => {
    const policy = tenantPolicy('lapsing', {
      context: [{ name: 'found', configMap: { name: 'settings', namespace: 'tenant' } }],
      validate: { failureAction: 'Enforce', message: 'read {{ found.metadata.name }}', deny: {} },
    });
    await cluster.create(core('ConfigMap', 'tenant', 'settings'));
    await Promise.all([
      grant(cluster, 'ann', TENANT_BASICS, 'tenant'),
      grant(cluster, 'bob', [...TENANT_BASICS, ...reading('configmaps')], 'tenant'),
    ]);
    const revoke = await grant(cluster, 'ann', reading('configmaps'), 'tenant');
    await write('ann', policy);
    const isOurs = ({ approvals: [first] }) => first.policy.name === 'lapsing';
    const shows = (status, denial) =>
      eventually(async () => {
        // The leader does this twice a minute.
        const ours = { entries: approvals.entries.filter(isOurs), rewrite: approvals.rewrite.bind(approvals) };
        await new Rechecker({ ports: livePorts(client, {}), log: client.log, signal: client.signal }, ours, 0).round();
        expect((await cluster.get(policy)).status.conditions[0].message).toContain(status);
        const attempt = cluster.create(core('ServiceAccount', 'tenant', 'lapsing'), { dryRun: 'All' });
        expect(await attempt.catch(String)).toContain(denial);
      });
    const isHeld = () => shows('its author ann can no longer get configmaps "settings" in namespace tenant', 'waits');
    const runs = () => shows('Ready', 'read settings');
    await runs();
    expect(JSON.stringify(approvals.entries.filter(isOurs))).not.toContain('private');

    await revoke();
    await isHeld();
    const revokeAgain = await grant(cluster, 'ann', reading('configmaps'), 'tenant');
    await runs();

    await revokeAgain();
    await isHeld();
    await expect(takeOver('ann', policy)).rejects.toThrow('ann cannot get configmaps');
    await takeOver('bob', policy);
    await runs();
  });

  test("it uses a resource's pull Secrets only if its author may get Secrets", async () => {
    const policy = tenantPolicy('pulling', { verifyImages: [{ imageReferences: ['registry.test/*'] }] });
    const usesThem = async () =>
      mayUsePullSecrets(compile([{ value: approvals.mark(await cluster.get(policy)) }]).policies[0]);
    await Promise.all([
      grant(cluster, 'cat', TENANT_BASICS, 'tenant'),
      grant(cluster, 'dan', [...TENANT_BASICS, ...reading('secrets')], 'tenant'),
    ]);
    expect((await write('cat', policy)).warnings.join()).toContain('cat cannot get secrets in namespace tenant');
    await eventually(async () => expect((await cluster.get(policy)).status.conditions[0].status).toBe('True'));
    expect(await usesThem()).toBe(false);

    // A forged review names an administrator for the very change that the tenant then makes.
    const oldObject = await cluster.get(policy);
    const object = { ...oldObject, metadata: { ...oldObject.metadata, annotations: { 'thyra.io/take-over': 'cat' } } };
    const type = { group: 'kyverno.io', version: 'v1' };
    const about = {
      kind: { ...type, kind: 'Policy' },
      resource: { ...type, resource: 'policies' },
      namespace: 'tenant',
    };
    const userInfo = { username: 'root', groups: ['system:masters'] };
    await forge({ ...about, operation: 'UPDATE', userInfo, oldObject, object }, '/policyvalidate');
    await takeOver('cat', policy);
    const authors = () =>
      approvals.entries.flatMap(({ approvals: [first] }) =>
        first.policy.name === 'pulling' ? first.author.user.username : [],
      );
    await eventually(() => authors().includes('root') && authors().filter((name) => name === 'cat').length >= 2);
    expect(await usesThem()).toBe(false);

    await takeOver('dan', policy);
    await eventually(usesThem);
  });

  test.each(TENANT_CASES)('%s', async (name, body, tooFew, enough) => {
    const author = name.replaceAll(' ', '-').toLowerCase();
    const policy = { ...body, metadata: { name: author, namespace: 'tenant' } };
    const path = `${await cluster.collectionPath(policy)}?dryRun=All`;
    const apply = () => cluster.request('POST', path, policy, { 'impersonate-user': author });
    await grant(cluster, author, [...TENANT_BASICS, ...tooFew], 'tenant');
    await expect(apply()).rejects.toThrow('and so may not write a policy that does');
    await grant(cluster, author, enough, 'tenant');
    await apply();
  });
});

describe.concurrent('no work is lost', () => {
  test('a trigger of a mebibyte can be updated again and again, and deleted, while its work waits', async () => {
    const binaryData = { blob: randomBytes(1_000_000).toString('base64') };
    const large = await cluster.create({ ...map('large', undefined, { labels: { n: '0' } }), binaryData });
    const data = { length: 'of {{ length(request.oldObject.binaryData.blob) }}' };
    const generate = making('after-{{ request.oldObject.metadata.labels.n }}', data, { namespace: 'late' });
    await enforce(cluster, clusterPolicy('large', { match: on('ConfigMap', 'large', 'UPDATE', 'DELETE'), generate }));
    // The first large review starts a thread, which on a starved machine can outlast the webhook's timeout.
    for (const n of ['1', '2']) await eventually(() => cluster.patch(large, { metadata: { labels: { n } } }));
    await cluster.delete(large);
    await cluster.create(core('Namespace', '', 'late'));
    await settles('large');
    expect((await cluster.get(core('ConfigMap', 'late', 'after-2'))).data).toEqual({ length: 'of 1333336' });
    expect((await pendingRecords(cluster)).filter(({ spec }) => spec.text)).toEqual([]);
  });

  test('the work for a deletion that Thyra could not see waits for the right, and then for proof', async () => {
    const limits = (name, metadata?) => core('LimitRange', 'blind', name, { spec: { limits: [] } }, metadata);
    await cluster.create(core('Namespace', '', 'blind'));
    const match = on('LimitRange', 'blind-*', 'DELETE');
    await cluster.apply(clusterPolicy('blind', { match, generate: making('{{ request.name }}', { was: 'deleted' }) }));
    await eventually(async () =>
      expect((await cluster.get(clusterPolicy('blind', {}))).status.conditions).toBeDefined(),
    );
    await cluster.delete(await cluster.create(limits('blind-real')));
    await forge({
      kind: { group: '', version: 'v1', kind: 'LimitRange' },
      resource: { group: '', version: 'v1', resource: 'limitranges' },
      namespace: 'blind',
      operation: 'DELETE',
      oldObject: limits('blind-forged', { uid: 'none' }),
    });
    const reasons = async () => (await recordsOf('blind')).map(({ status }) => status?.message);
    const forbidden = expect.stringContaining('cannot get resource "limitranges"');
    await eventually(async () => expect(await reasons()).toEqual([forbidden, forbidden]));

    await grant(cluster, SERVER, [{ apiGroups: [''], resources: ['limitranges'], verbs: ['get', 'watch'] }], 'blind');
    await eventually(async () => expect(await reasons()).toEqual([expect.stringContaining('thyra/confirmed=true')]));
    expect(await made('blind')).toEqual(['blind-real']);
    await cluster.patch((await recordsOf('blind'))[0], { metadata: { annotations: { 'thyra/confirmed': 'true' } } });
    await holds('blind-forged', { was: 'deleted' });
    await settles('blind');
  });

  test('a shared resource stays until its last trigger goes, however many there are', async () => {
    const generate = making('shared', { key: 'value' }, { synchronize: true });
    await enforce(cluster, clusterPolicy('shared', { match: on('ServiceAccount', 'sharer-*', 'CREATE'), generate }));
    const sharers = Array.from({ length: 36 }, (_, at) => account(`sharer-${at}`));
    await cluster.create(sharers[0]);
    await holds('shared', { key: 'value' });
    const { uid } = (await cluster.get(map('shared'))).metadata;
    for (const each of sharers.slice(1)) await cluster.create(each);
    await settles('shared');
    for (const each of sharers.slice(1).reverse()) await cluster.delete(each);
    await settles('shared');
    expect((await cluster.get(map('shared')))?.metadata.uid).toBe(uid);
    await cluster.delete(sharers[0]);
    await goes('shared');
  });
});

describe('across a restart', () => {
  const source = core('Secret', 'default', 'source', { stringData: { password: 'first' } });
  const clone = core('Secret', 'copies', 'source');
  const classic = (name) =>
    clusterPolicy(name, {
      match: on('ServiceAccount', `${name}-*`, 'CREATE'),
      generate: making('{{ request.object.metadata.name }}', { key: 'classic' }, { synchronize: true }),
    });
  const converted = (name) => ({
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'GeneratingPolicy',
    metadata: { name: `${name}-new`, annotations: { 'thyra.io/migrated-from': `ClusterPolicy/${name}/rule` } },
    spec: {
      evaluation: { synchronize: { enabled: true } },
      matchConstraints: {
        resourceRules: [
          { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['serviceaccounts'] },
        ],
      },
      matchConditions: [{ name: 'named', expression: `object.metadata.name.startsWith('${name}-')` }],
      generate: [
        {
          expression: `generator.Apply("default", [{"apiVersion": dyn("v1"), "kind": dyn("ConfigMap"),
            "metadata": dyn({"name": object.metadata.name}), "data": dyn({"key": "converted"})}])`,
        },
      ],
    },
  });
  const stateHolds = async (text) =>
    atob((await cluster.get(core('Secret', 'kyverno', 'kyverno-generate'))).data.rules).includes(text);

  test.concurrent.each(['apply-first', 'delete-first'])('resources change hands in place: %s', async (name) => {
    await enforce(cluster, classic(name));
    await cluster.create(account(`${name}-1`));
    await holds(`${name}-1`, { key: 'classic' });
    const { uid } = (await cluster.get(map(`${name}-1`))).metadata;
    if (name === 'delete-first') await cluster.delete(classic(name));
    await enforce(cluster, converted(name));
    await holds(`${name}-1`, { key: 'converted' });
    if (name === 'apply-first') {
      await cluster.create(account(`${name}-2`));
      await Promise.all([settles(name), settles(`${name}-new`)]);
      await cluster.delete(classic(name));
    }
    await eventually(async () => expect(await stateHolds(`ClusterPolicy//${name}/`)).toBe(false));
    expect((await cluster.get(map(`${name}-1`))).metadata.uid).toBe(uid);
    if (name === 'apply-first') await holds(`${name}-2`, { key: 'converted' });
  });

  test('a GeneratingPolicy misses no trigger in an outage, and a fault in its conditions refuses no write', async () => {
    const closed = converted('closed');
    closed.spec.evaluation = {};
    closed.spec.matchConstraints.resourceRules[0].resources = ['podtemplates'];
    closed.spec.matchConditions = [{ name: 'labelled', expression: "object.metadata.labels.closed == 'yes'" }];
    const open = converted('open');
    open.metadata.annotations = { 'thyra.io/failure-policy': 'Ignore' };
    open.spec.matchConstraints.resourceRules[0].resources = ['services'];
    for (const policy of [closed, open]) await enforce(cluster, policy);
    const template = (name, labels?) =>
      core(
        'PodTemplate',
        'default',
        name,
        { template: { spec: { containers: [{ name: 'a', image: 'a' }] } } },
        { labels },
      );
    const fieldSelector = 'reason=PolicyError,involvedObject.name=closed-new';
    const events = () => cluster.list('v1', 'Event', { fieldSelector });
    await cluster.create(template('unlabelled-too'));
    const unlabelled = await cluster.create(template('unlabelled'));
    await eventually(async () => {
      const report = (await reportsOf(cluster)).find(({ scope }) => scope.name === 'unlabelled');
      expect(report.results).toMatchObject([{ policy: 'closed-new', result: 'error' }]);
      expect(await events()).toMatchObject([{ message: expect.stringContaining('labels') }]);
    });
    await cluster.delete(unlabelled);
    expect(await recordsOf('closed-new')).toEqual([]);

    await thyra.kill('SIGTERM');
    await expect(cluster.create(template('closed', { closed: 'yes' }))).rejects.toThrow('failed calling webhook');
    await cluster.create(core('Service', 'default', 'open-1', { spec: { ports: [{ port: 80 }] } }));
    await thyra.start();
    await eventually(() => cluster.create(template('closed', { closed: 'yes' })));
    await holds('closed', { key: 'converted' });
  });

  test('refused work and a refused adoption wait, say why, and are done once the right is granted', async () => {
    const rights = [{ apiGroups: [''], resources: ['secrets', 'limitranges'], verbs: ['*'] }];
    const revoke = await grant(cluster, SERVER, rights);
    const { metadata: copies } = await cluster.create(core('Namespace', '', 'copies'));
    await cluster.create(source);
    const labels = { 'generate.kyverno.io/policy-name': 'adopting', 'generate.kyverno.io/trigger-uid': copies.uid };
    const inherited = await cluster.create({ ...source, metadata: { ...clone.metadata, labels } });
    const limits = {
      apiVersion: 'v1',
      kind: 'LimitRange',
      namespace: 'default',
      name: 'limits',
      data: { spec: { limits: [] } },
    };
    await enforce(
      cluster,
      clusterPolicy('refused', { match: on('ServiceAccount', 'refused', 'CREATE'), generate: limits }),
    );
    const byUser = making('by-user', { by: '{{ request.userInfo.username }}' }, { synchronize: true });
    await enforce(
      cluster,
      clusterPolicy(
        'by-user',
        { match: on('ServiceAccount', 'by-user', 'CREATE'), generate: byUser },
        { background: false },
      ),
    );
    await cluster.create(account('by-user'));
    await holds('by-user', { by: 'kubernetes-admin' });

    await revoke();
    await cluster.create(account('refused'));
    await eventually(async () =>
      expect((await recordsOf('refused'))[0]?.status).toMatchObject({
        state: 'Failed',
        message: expect.stringContaining('forbidden'),
      }),
    );

    await thyra.kill('SIGTERM');
    // Without its webhooks, the cluster takes the writes that the server would have judged.
    for (const each of await cluster.list('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'))
      await cluster.delete(each);
    const generate = {
      apiVersion: 'v1',
      kind: 'Secret',
      namespace: 'copies',
      name: 'source',
      synchronize: true,
      clone: { namespace: 'default', name: 'source' },
    };
    const adopting = clusterPolicy('adopting', { match: on('Namespace', 'copies', 'CREATE'), generate });
    await eventually(() => cluster.apply(adopting));
    for (const name of ['by-user', 'delete-first-1']) await eventually(() => cluster.delete(map(name)));
    await cluster.patch(map('apply-first-1'), { data: { key: 'drifted' } });
    await thyra.start();

    await holds('by-user', { by: 'kubernetes-admin' });
    for (const name of ['delete-first-1', 'apply-first-1']) await holds(name, { key: 'converted' });
    await eventually(async () => {
      const events = await cluster.list('v1', 'Event', {
        fieldSelector: 'reason=PolicyError,involvedObject.name=adopting',
      });
      expect(events[0]?.message).toContain('forbidden');
    });
    await eventually(async () => {
      const [ready] = (await cluster.get(adopting)).status.conditions;
      expect(ready).toMatchObject({ status: 'False', message: expect.stringContaining('resources: [secrets]') });
    });
    await cluster.patch(source, { stringData: { password: 'second' } });
    await grant(cluster, SERVER, rights);
    await eventually(async () => expect(await cluster.get(core('LimitRange', 'default', 'limits'))).toBeDefined(), {
      timeout: 90_000,
    });
    await eventually(async () => expect((await cluster.get(clone)).data).toEqual({ password: btoa('second') }), {
      timeout: 90_000,
    });
    expect((await cluster.get(clone)).metadata.uid).toBe(inherited.metadata.uid);
    await settles('refused');
    await enforce(cluster, adopting);
  });
});
