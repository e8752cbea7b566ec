import { isObject, valueAt, type JsonObject } from '../values/json.ts';
import { objectMetaSchema } from './builtin.ts';
import type { ApiResource, Discovery } from './discovery.ts';
import type { Schema } from './openapi.ts';
import { guessPlural } from './plural.ts';
import type { GroupVersionKind, Resource } from './resource.ts';
import { schemaFaults } from './schema-faults.ts';

const VERBS = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'];
const SUBRESOURCE_VERBS = ['get', 'patch', 'update'];
const SCALE = { group: 'autoscaling', version: 'v1', kind: 'Scale' };

const TEXTS: Schema = { type: 'array', items: { type: 'string' } };
const NESTED: Schema = { shapes: () => [KEYWORDS] };

/** The keywords whose types the code that reads a schema relies on. */
const KEYWORDS: Schema = {
  type: 'object',
  additionalProperties: true,
  not: { required: ['shapes'] },
  properties: {
    properties: { type: 'object', additionalProperties: NESTED },
    additionalProperties: { shapes: () => [KEYWORDS, { type: 'boolean' }] },
    items: NESTED,
    oneOf: { type: 'array', items: NESTED },
    not: NESTED,
    required: TEXTS,
    enum: { type: 'array' },
    'x-kubernetes-list-map-keys': TEXTS,
  },
};

const prepared = new WeakMap<JsonObject, Schema | undefined>();

export function isCrd({ apiVersion, kind }: Resource): boolean {
  return kind === 'CustomResourceDefinition' && apiVersion === 'apiextensions.k8s.io/v1';
}

/** The discovery rows that a CRD adds, those of its storage version first. None if it names no group or kind. */
export function crdResources(crd: Resource): ApiResource[] {
  const group = valueAt(crd, ['spec', 'group']);
  const kind = valueAt(crd, ['spec', 'names', 'kind']);
  const plural = valueAt(crd, ['spec', 'names', 'plural']);
  if (typeof group !== 'string' || typeof kind !== 'string') return [];
  const resource = typeof plural === 'string' ? plural : guessPlural(kind);
  const namespaced = valueAt(crd, ['spec', 'scope']) !== 'Cluster';
  return servedVersions(crd).flatMap((served) => {
    const version = String(served.name);
    const row = { group, version, kind, resource, namespaced, verbs: VERBS };
    const subresources = Object.entries({ status: { group, version, kind }, scale: SCALE })
      .filter(([name]) => valueAt(served, ['subresources', name]))
      .map(([subresource, bodyKind]) => ({ ...row, subresource, bodyKind, verbs: SUBRESOURCE_VERBS }));
    return [row, ...subresources];
  });
}

/** Gives a CRD's schema plus the standard fields such as `metadata`, or undefined if it is absent or malformed. */
export function crdSchema(crd: Resource, version: string): Schema | undefined {
  const served = servedVersions(crd).find(({ name }) => name === version);
  const schema = valueAt(served, ['schema', 'openAPIV3Schema']);
  if (!isObject(schema)) return undefined;
  if (!prepared.has(schema))
    prepared.set(schema, schemaFaults(KEYWORDS, schema).length === 0 ? withObjectFields(schema) : undefined);
  return prepared.get(schema);
}

export function withObjectFields(schema: Schema): Schema {
  const text: Schema = { type: 'string' };
  return {
    ...schema,
    properties: { ...schema.properties, apiVersion: text, kind: text, metadata: objectMetaSchema() },
  };
}

function servedVersions(crd: Resource): JsonObject[] {
  const versions = valueAt(crd, ['spec', 'versions']);
  return (Array.isArray(versions) ? versions.filter(isObject) : [])
    .filter(({ name, served }) => typeof name === 'string' && served !== false)
    .sort((left, right) => Number(right.storage === true) - Number(left.storage === true));
}

/** Gives the schema of a kind from the first of the CRDs that defines it. */
export function schemaAmong(crds: readonly Resource[], { group, version, kind }: GroupVersionKind): Schema | undefined {
  const crd = crds.find((each) => crdResources(each).some((row) => row.group === group && row.kind === kind));
  return crd && crdSchema(crd, version);
}

/** Adds the kinds of some CRDs to those that are served, where they are not served already. */
export function withCrds(served: Discovery, crds: readonly Resource[]): Discovery {
  return served.with(crds.flatMap(crdResources).filter((row) => !served.findResource(row)));
}
