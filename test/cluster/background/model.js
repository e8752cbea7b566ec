// Drives two replicas through random steps, and compares the cluster at rest with what a simple model predicts.
// Each seed has a namespace and policies of its own, so several can share a control plane and each other's faults.
import fc from 'fast-check';
import { expect } from 'vitest';
import { eventually } from '../eventually.js';
import { enforce, leads } from '../thyra.js';
import { core, grant, pendingRecords, SERVER } from './fixtures.js';

const STEPS = 40;
const SLOTS = 4;
const PATIENCE = { timeout: 240_000 };
const NAME = '{{ request.object.metadata.name }}';
const WRITING = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'update', 'delete'] }];

const WEIGHTS = { create: 8, label: 8, delete: 5, violate: 5, editPolicy: 2, drift: 4, toggleRights: 2, kill: 1 };
const step = fc.record({
  action: fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([action, weight]) => Array(weight).fill(action))),
  slot: fc.nat(SLOTS - 1),
  user: fc.constantFrom('ann', 'bob', 'cyd'),
  flag: fc.boolean(),
  fault: fc.constantFrom('leader', 'follower', 'both', 'restart'),
});

/** The rules give a ConfigMap to each wanting trigger, one to all of them, one for each editor, and note deletions. */
function workPolicy(namespace, version) {
  const match = (resources) => ({
    any: [{ resources: { kinds: ['ServiceAccount'], namespaces: [namespace], ...resources } }],
  });
  const map = (name, rest) => ({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name, ...rest });
  const wanting = match({ selector: { matchLabels: { wants: 'true' } } });
  const synchronized = { synchronize: true, data: { data: { version: `v${version}` } } };
  const rules = [
    { name: 'own', match: wanting, generate: map(`own-${NAME}`, synchronized) },
    { name: 'shared', match: wanting, generate: map('shared', synchronized) },
    {
      name: 'editors',
      match: match({ names: ['kept'], operations: ['UPDATE'] }),
      generate: map('by-{{ request.userInfo.username }}', { data: { data: { edited: 'yes' } } }),
    },
    {
      name: 'deletions',
      match: match({ operations: ['DELETE'] }),
      mutate: {
        targets: [map('deleted')],
        patchStrategicMerge: { data: { '{{ request.oldObject.metadata.name }}': '{{ request.userInfo.username }}' } },
      },
    },
  ];
  return {
    apiVersion: 'kyverno.io/v1',
    kind: 'ClusterPolicy',
    metadata: { name: namespace },
    spec: { background: false, rules },
  };
}

/** Every version denies the label `bad`. An edit moves it to a webhook of its own, or back. */
function denyPolicy(namespace, version) {
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['serviceaccounts'] },
  ];
  return {
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'ValidatingPolicy',
    metadata: { name: namespace },
    spec: {
      validationActions: ['Deny'],
      evaluation: { background: { enabled: false } },
      matchConstraints: {
        resourceRules,
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      },
      matchConditions: version % 2 ? [{ name: 'always', expression: "request.name != ''" }] : [],
      validations: [{ expression: '!object.metadata.?labels.bad.hasValue()', message: 'it is bad' }],
    },
  };
}

/** Gives the function that strikes the replicas with one fault at a time. */
export function faultsOf({ replicas }) {
  let last = Promise.resolve();
  const strike = async (fault) => {
    const [leader, follower] = replicas.toSorted((a, b) => leads(b) - leads(a));
    const victims = { leader: [leader], restart: [leader], follower: [follower], both: replicas }[fault];
    await Promise.all(victims.map((replica) => replica.kill(fault === 'restart' ? 'SIGTERM' : 'SIGKILL')));
    await Promise.all(victims.map((replica) => replica.start()));
  };
  return (fault) => (last = last.then(() => strike(fault)));
}

/** One seed's namespace, with the model of what it must hold. */
export class Trial {
  // The model. Each slot holds the name of a trigger, or nothing.
  version = 0;
  slots = Array(SLOTS).fill(undefined);
  wanting = new Set();
  editors = new Set();
  deletions = {};

  #cluster;
  #strike;
  #count = 0;
  #revoke;
  #faults = [];

  constructor(cluster, strike, seed) {
    this.#cluster = cluster;
    this.#strike = strike;
    this.seed = seed;
    this.namespace = `seed-${seed}`;
    this.steps = fc.sample(step, { seed, numRuns: STEPS, unbiased: true });
  }

  async prepare() {
    const { namespace } = this;
    await this.#cluster.apply([
      core('Namespace', '', namespace),
      this.#account('kept'),
      core('ConfigMap', namespace, 'deleted'),
    ]);
    await this.toggleRights();
    await enforce(this.#cluster, denyPolicy(namespace, 0));
    await enforce(this.#cluster, workPolicy(namespace, 0));
  }

  async run() {
    for (const each of this.steps) await this[each.action](each);
    await Promise.all(this.#faults);
    if (!this.#revoke) await this.toggleRights();
    // A last change shows whether a denied update was only waiting for one.
    await this.label({ user: 'dee', slot: 0, flag: true, isKept: true });
  }

  async check() {
    const { namespace } = this;
    const data = { version: `v${this.version}` };
    const wanted = {
      deleted: this.deletions,
      ...(this.wanting.size > 0 && { shared: data }),
      ...Object.fromEntries(Array.from(this.wanting, (name) => [`own-${name}`, data])),
      ...Object.fromEntries(Array.from(this.editors, (user) => [`by-${user}`, { edited: 'yes' }])),
    };
    await eventually(async () => {
      const triggers = await this.#cluster.list('v1', 'ServiceAccount', { namespace });
      // The record of a creation that was never stored waits for a minute, and can cause nothing.
      const isInert = ({ spec }) =>
        spec.requests[0].admission.operation === 'CREATE' &&
        triggers.every(({ metadata }) => metadata.uid !== spec.resource.uid);
      const records = (await pendingRecords(this.#cluster)).filter(
        (each) => each.spec.policy === namespace && !isInert(each),
      );
      const maps = await this.#cluster.list('v1', 'ConfigMap', { namespace });
      const found = Object.fromEntries(maps.map(({ metadata, data: held = {} }) => [metadata.name, held]));
      expect({ found, records }, `seed ${this.seed}`).toEqual({ found: wanted, records: [] });
    }, PATIENCE);
  }

  /** Later seeds would otherwise pay for this one's rules at each change of leader. */
  async remove() {
    for (const policy of [workPolicy, denyPolicy]) await this.#cluster.delete(policy(this.namespace, 0));
  }

  async create({ slot, user, flag }) {
    if (this.slots[slot]) return this.label({ slot, user, flag });
    const name = `t${this.#count++}`;
    await this.#write(user, 'POST', this.#account(name, { wants: String(flag) }));
    this.slots[slot] = name;
    if (flag) this.wanting.add(name);
  }

  async label({ slot, user, flag, isKept }) {
    const name = (!isKept && this.slots[slot]) || 'kept';
    await this.#write(user, 'PATCH', this.#account(name, { wants: String(flag), edit: `e${this.#count++}` }));
    this.wanting[flag ? 'add' : 'delete'](name);
    if (name === 'kept') this.editors.add(user);
  }

  async delete({ slot, user }) {
    const name = this.slots[slot];
    if (!name) return;
    await this.#write(user, 'DELETE', this.#account(name));
    this.slots[slot] = undefined;
    this.wanting.delete(name);
    this.deletions[name] = user;
  }

  async violate({ slot, flag }) {
    const [method, name] = flag ? ['POST', `bad${this.#count++}`] : ['PATCH', this.slots[slot] ?? 'kept'];
    const attempt = this.#write('eve', method, this.#account(name, { wants: 'true', bad: 'yes' }));
    await expect(attempt, `seed ${this.seed}`).rejects.toThrow('it is bad');
  }

  async editPolicy() {
    const next = this.version + 1;
    await eventually(() => this.#cluster.apply(denyPolicy(this.namespace, next)), PATIENCE);
    // A policy whose rights are missing is refused.
    if (!this.#revoke) return;
    await eventually(() => this.#cluster.apply(workPolicy(this.namespace, next)), PATIENCE);
    this.version = next;
  }

  async drift({ slot, flag }) {
    const map = core('ConfigMap', this.namespace, this.slots[slot] ? `own-${this.slots[slot]}` : 'shared');
    const change = flag ? this.#cluster.delete(map) : this.#cluster.patch(map, { data: { version: 'drifted' } });
    await change.catch((error) => expect(error.status).toBe(404));
  }

  async toggleRights() {
    this.#revoke = this.#revoke
      ? void (await this.#revoke())
      : await grant(this.#cluster, SERVER, WRITING, this.namespace);
  }

  /** The next steps do not wait for the fault to pass. */
  kill({ fault }) {
    this.#faults.push(this.#strike(fault));
  }

  #account(name, labels) {
    return core('ServiceAccount', this.namespace, name, {}, { labels });
  }

  /** A write that found no replica was not stored, and is sent again. */
  async #write(user, method, object) {
    const path = await (method === 'POST' ? this.#cluster.collectionPath(object) : this.#cluster.pathOf(object));
    const headers = { 'impersonate-user': user, 'impersonate-group': 'system:masters' };
    const send = () => this.#cluster.request(method, path, method === 'DELETE' ? undefined : object, headers);
    await eventually(send, { ...PATIENCE, giveUp: (error) => !error.message.includes('failed calling webhook') });
  }
}
