import { builtinDiscovery } from '../kube/builtin.ts';
import { crdResources, crdSchema, isCrd } from '../kube/crd.ts';
import type { ApiResource, Discovery } from '../kube/discovery.ts';
import type { Schema } from '../kube/openapi.ts';
import { guessPlural } from '../kube/plural.ts';
import { kindOf, parseApiVersion, type GroupVersionKind, type Resource } from '../kube/resource.ts';
import { findKindDefinition } from '../policy/kinds.ts';
import { setOwn, type Json, type JsonObject } from '../values/json.ts';
import type { Manifest } from './manifests.ts';

const VERBS = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];
const MAP_FIELDS = new Set(['annotations', 'labels', 'matchLabels', 'nodeSelector', 'data', 'stringData']);

/** Manifests that stand in for a cluster. Those of a kind are parsed and kept only once a policy asks for that kind. */
export class Inventory {
  readonly #manifests: readonly Manifest[];
  readonly #kinds = new Map<string, Map<string, Resource>>();
  #discovery: Discovery | undefined;
  #crds: Resource[] | undefined;

  /** Of two with the same name, the first counts. */
  constructor(manifests: readonly Manifest[]) {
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

  schemaOf({ group, version, kind }: GroupVersionKind): Schema | undefined {
    const crd = this.#definitions.find((each) =>
      crdResources(each).some((row) => row.group === group && row.kind === kind),
    );
    return crd && crdSchema(crd, version);
  }

  /** By `namespace/name`. With no apiVersion, those of any group. */
  ofKind(apiVersion: string, kind: string): ReadonlyMap<string, Resource> {
    const group = apiVersion ? parseApiVersion(apiVersion).group : undefined;
    const key = `${group} ${kind}`;
    let found = this.#kinds.get(key);
    if (found) return found;
    found = new Map();
    for (const manifest of this.#manifests) {
      if (manifest.kind !== kind || (group !== undefined && parseApiVersion(manifest.apiVersion).group !== group))
        continue;
      const resource = asSubmitted(manifest.read().value, this.discovery);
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

/** What is known of a kind in another version, and otherwise a namespaced kind with a regular plural. */
export function guessResource(type: GroupVersionKind, discovery: Discovery): ApiResource {
  const { group, version, kind } = type;
  const known = discovery.findKind({ group, kind }) ?? findKindDefinition(type);
  const resource = known && 'plural' in known ? known.plural : (known?.resource ?? guessPlural(kind));
  return { group, version, kind, resource, namespaced: known?.namespaced ?? true, verbs: VERBS };
}

/** A manifest as a policy sees it: in `default` if it needs a namespace, and with Helm's `labels:` an empty map. */
export function asSubmitted(manifest: Resource, discovery: Discovery): Resource {
  const resource = fillEmptyMaps(manifest) as Resource;
  if (resource.metadata?.namespace || !guessResource(kindOf(resource), discovery).namespaced) return resource;
  return { ...resource, metadata: { ...resource.metadata, namespace: 'default' } };
}

function fillEmptyMaps(value: Json[] | JsonObject): Json {
  if (Array.isArray(value)) {
    let items = value;
    for (let at = 0; at < value.length; at++) {
      const item = value[at];
      if (typeof item !== 'object' || item === null) continue;
      const filled = fillEmptyMaps(item);
      if (filled !== item) (items = items === value ? [...value] : items)[at] = filled;
    }
    return items;
  }
  let copy: JsonObject | undefined;
  for (const key in value) {
    const member = value[key];
    if (typeof member !== 'object') continue;
    const filled = member ? fillEmptyMaps(member) : MAP_FIELDS.has(key) ? {} : null;
    if (filled !== member) setOwn((copy ??= { ...value }), key, filled);
  }
  return copy ?? value;
}
