import { builtinDiscovery, builtinSchema } from '../kube/builtin.ts';
import { crdResources, crdSchema, isCrd, withObjectFields } from '../kube/crd.ts';
import type { ApiResource, Discovery } from '../kube/discovery.ts';
import type { Schema } from '../kube/openapi.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import { findKindDefinition, KINDS } from '../policy/kinds.ts';
import type { Target } from '../runtime/rule.ts';
import { compileWildcard } from '../values/text/wildcard.ts';
import { union, type Shapes } from './shapes.ts';

export interface CatalogOptions {
  /** This is what a cluster serves, beyond the built-in kinds and the CRDs among the documents. */
  readonly discovery?: Discovery | undefined;
  readonly customSchema?: ((kind: GroupVersionKind) => Schema | undefined) | undefined;
}

/** Names that may hold wildcards. */
export type ResourceNames = Pick<Target, 'group' | 'version' | 'kind' | 'resource' | 'subresource'>;

/** The kinds that are known, and their schemas. */
export class Catalog {
  readonly rows: readonly ApiResource[];
  /** An object of a kind that is not known, of which only the standard fields can be checked. */
  readonly anyResource: Schema = withObjectFields({
    type: 'object',
    title: 'a resource',
    'x-kubernetes-preserve-unknown-fields': true,
  });
  readonly #schemas = new Map<ApiResource, Schema>();
  readonly #crds = new Map<ApiResource, Resource>();
  readonly #customSchema: CatalogOptions['customSchema'];

  constructor(resources: readonly Resource[], { discovery, customSchema }: CatalogOptions) {
    for (const crd of resources.filter(isCrd)) for (const row of crdResources(crd)) this.#crds.set(row, crd);
    const policyRows = KINDS.flatMap(({ group, versions, kind, plural, namespaced, schema }) =>
      versions.flatMap((version) => {
        const row = { group, version, kind, resource: plural, namespaced, verbs: [] };
        return schema.properties?.status ? [row, { ...row, subresource: 'status' }] : [row];
      }),
    );
    this.rows = [...builtinDiscovery().resources, ...this.#crds.keys(), ...(discovery?.resources ?? []), ...policyRows];
    this.#customSchema = customSchema;
  }

  find(names: ResourceNames): ApiResource[] {
    const keys = ['kind', 'resource', 'group', 'version', 'subresource'] as const;
    const tests = keys.map((key) => [key, compileWildcard(names[key])] as const);
    return this.rows.filter((row) => tests.every(([key, matches]) => matches(row[key] ?? '')));
  }

  /** Gives the schemas of the objects that a request for these resources carries. */
  shapesOf(rows: readonly ApiResource[]): Shapes {
    return rows.length === 0 ? [this.anyResource] : union(rows.map((row) => this.#schemaOf(row)));
  }

  #schemaOf(row: ApiResource): Schema {
    const schema = this.#schemas.get(row) ?? this.#load(row);
    this.#schemas.set(row, schema);
    return schema;
  }

  #load(row: ApiResource): Schema {
    const gvk = row.bodyKind ?? { group: row.group, version: row.version, kind: row.kind };
    const builtin = builtinSchema(gvk);
    if (builtin) return builtin;
    const crd = this.#crds.get(row);
    const custom = crd ? crdSchema(crd, gvk.version) : (this.#customSchema?.(gvk) ?? findKindDefinition(gvk)?.schema);
    return custom ? { ...withObjectFields(custom), title: gvk.kind } : this.anyResource;
  }
}
