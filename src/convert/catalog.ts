import { builtinDiscovery, builtinSchema } from '../kube/builtin.ts';
import { crdResources, crdSchema, isCrd } from '../kube/crd.ts';
import { Discovery } from '../kube/discovery.ts';
import type { Schema } from '../kube/openapi.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';

/** What is known of the kinds that policies name. */
export interface Catalog {
  readonly discovery: Discovery;
  schemaOf(kind: GroupVersionKind): Schema | undefined;
}

/** The built-in kinds, and those of any CRDs among `resources`. */
export function catalogOf(resources: readonly Resource[] = []): Catalog {
  const custom = resources.filter(isCrd).flatMap((crd) => crdResources(crd).map((row) => ({ crd, row })));
  return {
    discovery: new Discovery([...builtinDiscovery().resources, ...custom.map(({ row }) => row)]),
    schemaOf(kind) {
      const found = custom.find(({ row }) => row.group === kind.group && row.kind === kind.kind);
      return found ? crdSchema(found.crd, kind.version) : builtinSchema(kind);
    },
  };
}
