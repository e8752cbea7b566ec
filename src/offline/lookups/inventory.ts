import { builtinDiscovery } from '../../kube/builtin.ts';
import { crdResources, isCrd, schemaAmong } from '../../kube/crd.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { Schema } from '../../kube/openapi.ts';
import { kindOf, parseApiVersion, type GroupVersionKind, type Resource } from '../../kube/resource.ts';
import type { Manifest } from '../input/manifests.ts';
import { asSubmitted, guessResource } from '../input/submitted.ts';

/** Manifests that stand in for a cluster. Those of a kind are parsed and kept only once a policy asks for that kind. */
export class Inventory {
  readonly #manifests: readonly Manifest[];
  readonly #namespace: string | undefined;
  readonly #kinds = new Map<string, Map<string, Resource>>();
  #discovery: Discovery | undefined;
  #crds: Resource[] | undefined;

  /** If two manifests have the same name, the first counts. `namespace` is for those that name none. */
  constructor(manifests: readonly Manifest[], namespace?: string) {
    this.#namespace = namespace;
    this.#manifests = manifests;
  }

  /** The built-in kinds, those of the CRDs, and a guess for each other kind among the manifests. */
  get discovery(): Discovery {
    if (this.#discovery) return this.#discovery;
    const known = builtinDiscovery().with(this.#definitions.flatMap(crdResources));
    const types = new Map(this.#manifests.map((manifest) => [`${manifest.apiVersion} ${manifest.kind}`, manifest]));
    const unknown = Array.from(types.values(), ({ apiVersion, kind }) => kindOf({ apiVersion, kind })).filter(
      (type) => !known.findKind(type),
    );
    return (this.#discovery = known.with(unknown.map((type) => guessResource(type, known))));
  }

  schemaOf(type: GroupVersionKind): Schema | undefined {
    return schemaAmong(this.#definitions, type);
  }

  /** Gives the resources of a kind by `namespace/name`. An empty apiVersion means any group. */
  ofKind(apiVersion: string, kind: string): ReadonlyMap<string, Resource> {
    const group = apiVersion ? parseApiVersion(apiVersion).group : undefined;
    const key = `${group} ${kind}`;
    let found = this.#kinds.get(key);
    if (found) return found;
    found = new Map();
    for (const manifest of this.#manifests) {
      if (manifest.kind !== kind || (group !== undefined && parseApiVersion(manifest.apiVersion).group !== group))
        continue;
      const resource = asSubmitted(manifest.read().value, this.discovery, this.#namespace);
      const name = `${resource.metadata?.namespace ?? ''}/${resource.metadata?.name}`;
      if (!found.has(name)) found.set(name, resource);
    }
    this.#kinds.set(key, found);
    return found;
  }

  get #definitions(): Resource[] {
    return (this.#crds ??= this.#manifests
      .filter(({ apiVersion, kind }) => isCrd({ apiVersion, kind }))
      .map((manifest) => manifest.read().value));
  }
}
