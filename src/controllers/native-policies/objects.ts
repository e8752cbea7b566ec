import { tolerate } from '../../cluster/api-error.ts';
import { Cache } from '../../cluster/cache.ts';
import type { Address } from '../../cluster/paths.ts';
import type { Resource } from '../../kube/resource.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import { deepEqual, type Json } from '../../values/json.ts';
import type { Host } from '../framework/host.ts';
import { sessionOf } from '../framework/queues.ts';
import { policyKey } from '../framework/rules.ts';

/** A binding comes before its policy, which is the order to delete them in. */
const KINDS = ['Validating', 'Mutating'].flatMap((verb) => [`${verb}AdmissionPolicyBinding`, `${verb}AdmissionPolicy`]);

export interface StoredNativeObject {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  /** The key of the policy that it was generated for. */
  readonly owner: string;
}

/** An object of the wanted name belongs to somebody else. */
export class NameTakenError extends Error {}

/** The native policies and bindings that policies own. */
export class NativeObjects {
  readonly #host: Host;
  readonly #signal: AbortSignal;
  readonly #changed: (owner: string) => void;
  readonly #caches = new Map<string, Cache<StoredNativeObject>>();
  /** The API server fills in defaults, so we compare each stored object with what it returned. The key is the UID. */
  readonly #written = new Map<string, { owner: string | undefined; wanted: Resource; stored: Json }>();

  constructor(host: Host, signal: AbortSignal, changed: (owner: string) => void) {
    this.#host = host;
    this.#signal = signal;
    this.#changed = changed;
    this.#watch();
    host.cluster.discovery.onChange(() => this.#watch(), signal);
  }

  ownedBy(owner: string): StoredNativeObject[] {
    return KINDS.flatMap((kind) => this.#caches.get(kind)?.values() ?? []).filter((each) => each.owner === owner);
  }

  /** Makes the stored object the wanted one, and gives its UID. Calls `differs` before it writes. */
  async ensure(wanted: Resource, differs: () => void): Promise<string> {
    const { api } = this.#host.cluster;
    const { name = '', labels } = wanted.metadata ?? {};
    const collection = await this.#host.cluster.locate(wanted);
    const stored = await api.get({ ...collection, name });
    const known = this.#written.get(stored?.metadata?.uid ?? '');
    if (stored && known && deepEqual(known.wanted, wanted) && deepEqual(known.stored, essenceOf(stored))) {
      return stored.metadata?.uid ?? '';
    }
    differs();
    const owner = ownerOf(wanted);
    if (stored && (ownerOf(stored) ?? known?.owner) !== owner) {
      throw new NameTakenError(`the ${wanted.kind} ${name} exists, and is not this policy's`);
    }
    const metadata = { ...stored?.metadata, ...wanted.metadata, labels: { ...stored?.metadata?.labels, ...labels } };
    const written = await (stored
      ? api.replace({ ...collection, name }, { ...wanted, metadata })
      : api.create(collection, wanted));
    const uid = written.metadata?.uid ?? '';
    this.#written.set(uid, { owner, wanted, stored: essenceOf(written) });
    return uid;
  }

  async remove({ kind, name, uid }: StoredNativeObject): Promise<void> {
    const address = { ...(this.#collectionOf(kind) as Address), name };
    await tolerate(this.#host.cluster.api.delete(address, { preconditions: { uid } }), 409);
  }

  #collectionOf(kind: string): Address | undefined {
    const row = this.#host.cluster.discovery.current.findKind({ group: NATIVE_GROUP, kind });
    return row && { group: row.group, version: row.version, resource: row.resource };
  }

  #watch(): void {
    for (const kind of KINDS) {
      const collection = this.#collectionOf(kind);
      if (!collection || this.#caches.has(kind)) continue;
      const cache = new Cache<StoredNativeObject>(
        sessionOf(this.#host, this.#signal),
        { ...collection, metadataOnly: true },
        {
          project: (resource) => {
            const { name = '', uid = '' } = resource.metadata ?? {};
            const owner = ownerOf(resource) ?? this.#written.get(uid)?.owner;
            return owner === undefined ? undefined : { kind, name, uid, owner };
          },
          onChange: (_, now, before) => {
            if (before && before.uid !== now?.uid) this.#written.delete(before.uid);
            for (const each of [now, before]) if (each) this.#changed(each.owner);
          },
        },
      );
      this.#caches.set(kind, cache);
    }
  }
}

/** An owner is known by kind and name, so that a policy that is created again takes over the old one's objects. */
function ownerOf({ metadata }: Resource): string | undefined {
  const owner = metadata?.ownerReferences?.find(({ apiVersion }) => /^(?:policies\.)?kyverno\.io\//.test(apiVersion));
  return owner && policyKey({ kind: owner.kind, name: owner.name, namespace: undefined });
}

function essenceOf({ metadata, spec }: Resource): Json {
  return [metadata?.labels ?? {}, metadata?.ownerReferences ?? [], spec ?? {}];
}
