import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../../src/cluster/cluster.ts';
import { rulesOf } from '../../../src/controllers/framework/rules.ts';
import { GenerateState } from '../../../src/controllers/generate/state.ts';
import { compile } from '../../../src/engine/compile.ts';
import { eventually } from '../eventually.js';
import { enforce, startThyra } from '../thyra.js';
import {
  clusterPolicy,
  core,
  grant,
  matching,
  metric,
  pendingRecords,
  refuseCreation,
  startCluster,
} from './fixtures.js';

let cluster, thyra;
beforeAll(async () => {
  cluster = await startCluster();
  thyra = await startThyra(cluster, { flags: ['--lease-seconds=8', '--shutdown-delay=0s'] });
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

/** Service accounts labelled `set: NAME` each get a ConfigMap of their own name. */
const generating = (name, generate = {}) =>
  clusterPolicy(name, {
    match: matching('ServiceAccount', { set: name }),
    generate: {
      synchronize: true,
      apiVersion: 'v1',
      kind: 'ConfigMap',
      name: '{{ request.object.metadata.name }}',
      namespace: 'default',
      data: { data: { key: 'right' } },
      ...generate,
    },
  });
const trigger = (name, set) => core('ServiceAccount', 'default', name, {}, { labels: { set } });
const map = (name, data?, metadata?) => core('ConfigMap', 'default', name, data && { data }, metadata);
const target = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name });
const holds = (name, data) => eventually(async () => expect((await cluster.get(map(name)))?.data).toEqual(data));
const goes = (name) => eventually(async () => expect(await cluster.get(map(name))).toBeUndefined());

test('a synchronized resource is repaired, follows its policy, and goes with its trigger', async () => {
  await enforce(cluster, generating('kept'));
  await cluster.create(trigger('kept', 'kept'));
  await holds('kept', { key: 'right' });
  await cluster.patch(map('kept'), { data: { key: 'wrong', extra: 'x' }, metadata: { labels: null } });
  await holds('kept', { key: 'right' });
  await cluster.delete(map('kept'));
  await holds('kept', { key: 'right' });
  await cluster.apply(generating('kept', { data: { data: { key: 'newer' } } }));
  await holds('kept', { key: 'newer' });
  await cluster.patch(trigger('kept'), { metadata: { labels: { set: 'none' } } });
  await goes('kept');
  await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
});

test('a dry run, and a request that fails after admission, generate nothing', async () => {
  await cluster.create(trigger('taken', 'none'));
  await enforce(cluster, generating('stored'));
  await cluster.create(trigger('dry', 'stored'), { dryRun: 'All' });
  await expect(cluster.create(trigger('taken', 'stored'))).rejects.toMatchObject({ status: 409 });
  await cluster.create(trigger('real', 'stored'));
  await holds('real', { key: 'right' });
  expect([await cluster.get(map('dry')), await cluster.get(map('taken'))]).toEqual([undefined, undefined]);
  expect((await pendingRecords(cluster)).map(({ spec }) => spec.resource.name)).not.toContain('dry');
});

test('copied labels and annotations do not get a resource deleted', async () => {
  await enforce(cluster, generating('owned'));
  await cluster.create(trigger('owned', 'owned'));
  await holds('owned', { key: 'right' });
  const { labels, annotations } = (await cluster.get(map('owned'))).metadata;
  await cluster.create(map('bystander', { mine: 'yes' }, { labels, annotations }));
  await cluster.delete(trigger('owned'));
  await goes('owned');
  await cluster.delete(generating('owned'));
  await eventually(async () => {
    const { data } = await cluster.get(core('Secret', 'kyverno', 'kyverno-generate'));
    expect(atob(data.rules)).not.toContain('owned');
  });
  await holds('bystander', { mine: 'yes' });
});

test("a namespaced policy cannot take over a cluster policy's resource", async () => {
  await enforce(cluster, generating('guarded'));
  await cluster.create(trigger('guarded', 'guarded'));
  await holds('guarded', { key: 'right' });
  const rival = generating('rival', { name: 'guarded', data: { data: { key: 'mine' } } });
  await enforce(cluster, { ...rival, kind: 'Policy', metadata: { name: 'rival', namespace: 'default' } });
  await cluster.create(trigger('rival', 'rival'));
  await eventually(() => thyra.log().includes('is synchronized by the ClusterPolicy guarded'));
  await holds('guarded', { key: 'right' });
});

test('what Kyverno generated is adopted, and other old triggers are left alone', async () => {
  const { uid } = (await cluster.create(trigger('inherited', 'adopting'))).metadata;
  await cluster.create(trigger('passed-over', 'adopting'));
  const labels = { 'generate.kyverno.io/policy-name': 'adopting', 'generate.kyverno.io/trigger-uid': uid };
  const before = await cluster.create(map('inherited', { key: 'old' }, { labels }));
  await enforce(cluster, generating('adopting'));
  await holds('inherited', { key: 'right' });
  expect((await cluster.get(before)).metadata.uid).toBe(before.metadata.uid);
  await cluster.delete(trigger('inherited'));
  await goes('inherited');
  expect(await cluster.get(map('passed-over'))).toBeUndefined();
});

test('a clone follows its source, in a GeneratingPolicy', async () => {
  await cluster.apply([core('Namespace', '', 'copies'), map('source', { key: '1' })]);
  await enforce(cluster, {
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'GeneratingPolicy',
    metadata: { name: 'cloning' },
    spec: {
      evaluation: { synchronize: { enabled: true } },
      matchConstraints: {
        resourceRules: [
          {
            apiGroups: [''],
            apiVersions: ['v1'],
            operations: ['CREATE'],
            resources: ['serviceaccounts'],
            resourceNames: ['cloner'],
          },
        ],
      },
      generate: [{ expression: 'generator.Apply("copies", [resource.Get("v1", "configmaps", "default", "source")])' }],
    },
  });
  const copy = async () => (await cluster.get(core('ConfigMap', 'copies', 'source')))?.data;
  await cluster.create(trigger('cloner', 'none'));
  await eventually(async () => expect(await copy()).toEqual({ key: '1' }));
  await cluster.patch(map('source'), { data: { key: '2' } });
  await eventually(async () => expect(await copy()).toEqual({ key: '2' }));
  await cluster.delete(map('source'));
  await eventually(async () => expect(await copy()).toBeUndefined());
});

test('a list that is cloned gains each new source, also its first', async () => {
  await cluster.apply([core('Namespace', '', 'listed'), core('Namespace', '', 'list-copies')]);
  const names = { resources: ['serviceaccounts'], resourceNames: ['lister'] };
  await enforce(cluster, {
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'GeneratingPolicy',
    metadata: { name: 'listing' },
    spec: {
      evaluation: { synchronize: { enabled: true } },
      matchConstraints: { resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], ...names }] },
      generate: [{ expression: 'generator.Apply("list-copies", [resource\n.List("v1", "configmaps", "listed")])' }],
    },
  });
  await cluster.create(trigger('lister', 'none'));
  await eventually(async () => (await pendingRecords(cluster)).every(({ spec }) => spec.policy !== 'listing'));
  for (const name of ['first', 'second']) {
    await cluster.create(core('ConfigMap', 'listed', name));
    await eventually(async () => expect(await cluster.get(core('ConfigMap', 'list-copies', name))).toBeDefined());
  }
});

test('a lasting failure is an Event, and the work is done once it can be', async () => {
  await enforce(cluster, generating('failing', { namespace: 'later' }));
  await cluster.create(trigger('failing', 'failing'));
  await eventually(async () => {
    const events = await cluster.list('v1', 'Event', {
      fieldSelector: 'reason=PolicyError,involvedObject.name=failing',
    });
    expect(events[0]?.message).toContain('namespaces "later" not found');
  });
  await cluster.create(core('Namespace', '', 'later'));
  await eventually(async () => expect(await cluster.get(core('ConfigMap', 'later', 'failing'))).toBeDefined());
});

test('a retraction whose lookup fails waits, says why, and is done once the lookup works', async () => {
  const policy = generating('retracted');
  const records = async () => (await pendingRecords(cluster)).filter(({ spec }) => spec.policy === 'retracted');
  Object.assign(policy.spec.rules[0], {
    context: [{ name: 'gate', apiCall: { urlPath: '/api/v1/namespaces/default/configmaps/gate', jmesPath: 'data' } }],
    preconditions: { all: [{ key: '{{ gate.state }}', operator: 'Equals', value: 'open' }] },
  });
  await cluster.create(map('gate', { state: 'open' }));
  await enforce(cluster, policy);
  await cluster.create(trigger('retracted', 'retracted'));
  await holds('retracted', { key: 'right' });
  await eventually(async () => expect(await records()).toEqual([]));
  await eventually(async () => expect(await metric([thyra], 'thyra_queue_depth{queue="synchronize"}')).toBe(0));

  await cluster.delete(map('gate'));
  await cluster.patch(trigger('retracted'), { metadata: { labels: { set: 'none' } } });
  await eventually(async () =>
    expect(await records()).toMatchObject([
      { spec: { requests: [{ rules: [], retracts: ['rule'] }] }, status: { state: 'Failed' } },
    ]),
  );
  expect(await cluster.get(map('retracted'))).toBeDefined();
  await cluster.create(map('gate', { state: 'open' }));
  await goes('retracted');
  await eventually(async () => expect(await records()).toEqual([]));
});

test('the state of synchronized rules outgrows one object, is read back whole, and shrinks again', async () => {
  const client = await Cluster.open({ kubeconfig: cluster.kubeconfig });
  onTestFinished(() => client.close());
  const load = (api = client.api) => GenerateState.load({ api, signal: client.signal }, 'kyverno', 'large');
  const pages = () => cluster.list('v1', 'ConfigMap', { labelSelector: 'thyra/state-of=large' });
  const [owner] = rulesOf(compile([{ value: generating('large') }]), 'generate').values();
  const named = (name) => ({ ...owner, rule: { ...owner.rule, name } });
  const triggers = Array.from({ length: 1200 }, (_, at) => ({ metadata: { uid: String(at) } }));
  const replay = ({ metadata }) => ({ operation: 'CREATE', user: { username: metadata.uid.padEnd(1000, '.') } });
  const fill = (state, some) => some.forEach((each) => state.remember(owner, each, replay(each)));
  const state = await load();
  state.update(owner);
  fill(state, triggers.slice(0, 150));
  await state.save();

  // This leader dies after it has written the new pages, and before it has trimmed the first.
  const replace = (place, body) =>
    place.resource === 'secrets' ? Promise.reject(new Error('killed')) : client.api.replace(place, body);
  const dying = await load(
    new Proxy(client.api, { get: (api, key) => (key === 'replace' ? replace : api[key].bind(api)) }),
  );
  fill(dying, triggers.slice(150, 220));
  await expect(dying.save()).rejects.toThrow('killed');

  const next = await load();
  fill(next, triggers.slice(150));
  for (let at = 0; at < 6000; at++) next.update(named(`rule-${at}`));
  await next.save();
  const whole = await load();
  expect(triggers.map((each) => whole.replayFor(owner, each))).toEqual(triggers.map(replay));
  expect(whole.rules).toHaveLength(6001);

  const [page] = await pages();
  await cluster.patch(page, {
    data: { triggers: page.data.triggers.replaceAll('..', '!!'), rules: '[["forged",{}]]' },
  });
  expect((await load()).get('forged')).toBeUndefined();
  for (const { rule } of whole.rules) whole.remove(rule);
  await whole.save();
  expect(await pages()).toEqual([]);
  expect((await load()).replayFor(owner, triggers[140])).toBeUndefined();
});

test('mutating an existing resource does not loop, even where it is its own trigger', async () => {
  const appending = (name, skipBackgroundRequests) =>
    clusterPolicy(name, {
      match: matching('ConfigMap', { set: name }),
      skipBackgroundRequests,
      mutate: {
        targets: [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name }],
        patchStrategicMerge: { data: { tally: '{{ target.data.tally }}x' } },
      },
    });
  await enforce(cluster, appending('once', true));
  await enforce(cluster, appending('echo', false));
  for (const name of ['once', 'echo']) await cluster.create(map(name, { tally: '-' }, { labels: { set: name } }));
  await eventually(() => thyra.log().includes('triggers itself in a loop'));
  await holds('echo', { tally: `-${'x'.repeat(11)}` });
  await holds('once', { tally: '-x' });
});

test('an existing resource is mutated through a subresource when the policy is applied', async () => {
  const template = { metadata: { labels: { app: 'a' } }, spec: { containers: [{ name: 'a', image: 'a' }] } };
  const scaled = core('ReplicationController', 'default', 'scaled', { spec: { replicas: 1, template } });
  await cluster.apply([scaled, trigger('scaling', 'scaling')]);
  const targets = [{ apiVersion: 'v1', kind: 'ReplicationController/scale', namespace: 'default', name: 'scaled' }];
  const mutate = { mutateExistingOnPolicyUpdate: true, targets, patchStrategicMerge: { spec: { replicas: 3 } } };
  await enforce(cluster, clusterPolicy('scaling', { match: matching('ServiceAccount', { set: 'scaling' }), mutate }));
  await eventually(async () => expect((await cluster.get(scaled)).spec.replicas).toBe(3));
});

test("a pending record gives a rule a Secret's old data, and shows it to nobody", async () => {
  const secret = core('Secret', 'default', 'token', { stringData: { key: 'hidden' } }, { labels: { set: 'secret' } });
  const match = { any: [{ resources: { kinds: ['Secret'], names: ['token'], operations: ['DELETE'] } }] };
  // The namespace is missing, so the records stay until it is made.
  const onDelete = (name, key) => {
    const target = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'graves', name };
    return clusterPolicy(name, { match, generate: { ...target, data: { data: { key } } } });
  };
  await enforce(cluster, onDelete('names', '{{ request.oldObject.metadata.name }}'));
  await enforce(cluster, onDelete('reads', '{{ request.oldObject.data.key }}'));
  await cluster.delete(await cluster.create(secret));
  const records = (await pendingRecords(cluster)).filter(({ spec }) => spec.resource.kind === 'Secret');
  expect(records.map(({ spec }) => spec.packed.isSealed)).toEqual([true, true]);
  for (const { spec } of records) expect(atob(spec.packed.text)).not.toContain(btoa('hidden'));
  await cluster.create(core('Namespace', '', 'graves'));
  for (const [name, key] of Object.entries({ names: 'token', reads: btoa('hidden') })) {
    await eventually(async () => expect((await cluster.get(core('ConfigMap', 'graves', name)))?.data).toEqual({ key }));
  }
});

test('a pass brings an edited policy to its targets, though it fails on one of them', async () => {
  const policy = (key) =>
    clusterPolicy('gapped', {
      match: matching('ServiceAccount', { set: 'gapped' }),
      mutate: {
        mutateExistingOnPolicyUpdate: true,
        targets: [target('present'), { ...target('*'), selector: { matchLabels: { gapped: 'yes' } } }],
        patchStrategicMerge: { data: { key, copy: '{{ target.data.original }}' } },
      },
    });
  const lacking = map('lacking', {}, { labels: { gapped: 'yes' } });
  await cluster.apply([map('present', { original: 'a' }), lacking, trigger('gapped', 'gapped')]);
  for (const key of ['first', 'second']) {
    await enforce(cluster, policy(key));
    await holds('present', { original: 'a', copy: 'a', key });
  }
  await cluster.delete(policy('second'));
});

const node = (name, set) => core('Node', '', name, {}, { labels: { set } });
const asKubelet = { 'impersonate-user': 'system:node:joined', 'impersonate-group': 'system:nodes' };

describe('a rule that names a kind of the control plane', () => {
  test('generates for stored Nodes, and for one that a kubelet registers, even while records are refused', async () => {
    await grant(cluster, asKubelet['impersonate-user'], [{ apiGroups: [''], resources: ['nodes'], verbs: ['create'] }]);
    await cluster.create(node('stored-node', 'nodes'));
    const { generate } = generating('nodes', { generateExisting: true }).spec.rules[0];
    await enforce(cluster, clusterPolicy('nodes', { match: matching('Node', { set: 'nodes' }), generate }));
    await holds('stored-node', { key: 'right' });
    const allow = await refuseCreation(cluster, 'kyverno', 'kyverno.io/v2', 'UpdateRequest');
    await cluster.request('POST', '/api/v1/nodes', node('joined', 'nodes'), asKubelet);
    await eventually(() => thyra.log().includes('a record waits to be stored'));
    await allow();
    await holds('joined', { key: 'right' });
  });

  test('mutates a stored Node, and is slowed when something keeps undoing that', async () => {
    const targets = [{ apiVersion: 'v1', kind: 'Node', name: 'fought' }];
    const patchStrategicMerge = { metadata: { labels: { ours: 'yes' } } };
    const mutate = { mutateExistingOnPolicyUpdate: true, targets, patchStrategicMerge };
    const fought = await cluster.create(node('fought', 'fought'));
    const policy = clusterPolicy('fought', { match: matching('Node', { set: 'fought' }), mutate });
    await enforce(cluster, policy);
    const isSlowed = async () =>
      (await pendingRecords(cluster)).some(({ status }) => status?.message?.includes('undoing'));
    let undone = 0;
    await eventually(async () => {
      for (; (await cluster.get(fought)).metadata.labels.ours; undone++) {
        await cluster.patch(fought, { metadata: { labels: { ours: null } } });
        await eventually(async () => Boolean((await cluster.get(fought)).metadata.labels.ours) || isSlowed());
      }
      return isSlowed();
    });
    expect(undone).toBeGreaterThan(10);
    await cluster.delete(policy);
  });
});

describe('across a restart', () => {
  const records = async () => (await pendingRecords(cluster)).filter(({ spec }) => spec.policy === 'partly');

  beforeAll(async () => {
    await enforce(cluster, generating('brief'));
    await cluster.create(trigger('brief', 'brief'));
    await holds('brief', { key: 'right' });
    const targets = ['open', 'locked'].map(target);
    const mutate = { targets, patchStrategicMerge: { data: { tally: '{{ target.data.tally }}x' } } };
    await cluster.apply([map('open', { tally: '-' }), { ...map('locked', { tally: '-' }), immutable: true }]);
    await enforce(cluster, clusterPolicy('partly', { match: matching('ServiceAccount', { set: 'partly' }), mutate }));
    await cluster.create(trigger('partly', 'partly'));
    await eventually(async () => expect((await records())[0].status.done).toHaveLength(1));
    await thyra.kill('SIGTERM');
    await cluster.delete(generating('brief'));
    await expect(cluster.create(node('by-hand', 'nodes'))).rejects.toThrow('failed calling webhook');
    await cluster.request('POST', '/api/v1/nodes', node('joined-in-outage', 'nodes'), asKubelet);
    await thyra.start();
  });

  test('a patch that appends reaches each target once, though one of them was stuck', async () => {
    await eventually(() => cluster.delete(map('locked')));
    await cluster.create(map('locked', { tally: '-' }));
    await eventually(async () => expect(await records()).toEqual([]));
    for (const name of ['open', 'locked']) await holds(name, { tally: '-x' });
  });

  test('a Node that its kubelet registered meanwhile gets its resource', () =>
    holds('joined-in-outage', { key: 'right' }));

  test('a policy that was deleted while no server ran still takes its resources with it', () => goes('brief'));
});
