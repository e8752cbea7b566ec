import type { UserInfo } from '../kube/admission.ts';
import type { Resource } from '../kube/resource.ts';
import type { Awaitable, Roles } from '../runtime/ports.ts';
import { Cache } from './cache.ts';
import type { Cluster } from './cluster.ts';

const TYPES = ['rolebindings', 'clusterrolebindings'].map((resource) => ({
  group: 'rbac.authorization.k8s.io',
  version: 'v1',
  resource,
}));

type Subject = { kind: string; name: string; namespace?: string };

interface Grant {
  readonly subjects: readonly string[];
  readonly list: keyof Roles;
  readonly role: string;
}

type Index = Map<string, Grant[]>;

/** Who is bound to which roles. Nothing is read until a policy first asks. */
export class RoleBindings {
  readonly #cluster: Cluster;
  #caches: Cache<Grant>[] | undefined;
  #index: Index | undefined;
  #reading: Promise<Index> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  rolesOf(user: UserInfo): Awaitable<Roles> {
    if (this.#cluster.follows) {
      const options = { project: toGrant, onChange: (): void => (this.#index = undefined) };
      this.#caches ??= TYPES.map((type) => new Cache(this.#cluster, type, options));
      if (this.#caches.every((cache) => cache.synced)) {
        this.#index ??= indexGrants(this.#caches.flatMap((cache) => cache.values()));
      }
    }
    if (this.#index) return rolesIn(this.#index, user);
    this.#reading ??= this.#read().finally(() => (this.#reading = undefined));
    return this.#reading.then((index) => rolesIn(index, user));
  }

  async #read(): Promise<Index> {
    const lists = await Promise.all(TYPES.map((type) => this.#cluster.api.list(type)));
    const index = indexGrants(lists.flat().map(toGrant));
    if (!this.#cluster.follows) this.#index = index;
    return index;
  }
}

function toGrant(binding: Resource): Grant {
  const namespace = binding.metadata?.namespace;
  const { kind, name } = binding.roleRef as Subject;
  return {
    subjects: ((binding.subjects ?? []) as Subject[]).map((subject) =>
      subject.kind === 'ServiceAccount'
        ? `User system:serviceaccount:${subject.namespace || namespace}:${subject.name}`
        : `${subject.kind} ${subject.name}`,
    ),
    list: kind === 'Role' ? 'roles' : 'clusterRoles',
    role: kind === 'Role' ? `${namespace}:${name}` : name,
  };
}

function indexGrants(grants: readonly Grant[]): Index {
  const index: Index = new Map();
  for (const grant of grants) {
    for (const subject of grant.subjects) {
      const known = index.get(subject);
      if (known) known.push(grant);
      else index.set(subject, [grant]);
    }
  }
  return index;
}

function rolesIn(index: Index, { username, groups = [] }: UserInfo): Roles {
  const grants = [`User ${username}`, ...groups.map((group) => `Group ${group}`)].flatMap(
    (key) => index.get(key) ?? [],
  );
  const named = (list: keyof Roles): string[] =>
    [...new Set(grants.filter((grant) => grant.list === list).map((grant) => grant.role))].sort();
  return { roles: named('roles'), clusterRoles: named('clusterRoles') };
}
