import { builtinDiscovery, builtinSchema } from '../kube/builtin.ts';
import { crdResources, crdSchema, isCrd } from '../kube/crd.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { Schema } from '../kube/openapi.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';

/** What is known of the kinds that policies name. */
export interface KindCatalog {
  readonly discovery: Discovery;
  schemaOf(kind: GroupVersionKind): Schema | undefined;
  /** Whether a resource of the kind was given. A rule on a kind with no CRD is refused if none of its kinds has one. */
  hasSample?(kind: string): boolean;
}

/** The kinds that an API server serves, by default the built-in ones, and those of any CRDs among `resources`. */
export function catalogOf(resources: readonly Resource[] = [], served = builtinDiscovery()): KindCatalog {
  const custom = resources.filter(isCrd).flatMap((crd) => crdResources(crd).map((row) => ({ crd, row })));
  return {
    discovery: served.with(custom.map(({ row }) => row).filter((row) => !served.findResource(row))),
    hasSample: (kind) => resources.some((each) => each.kind === kind),
    schemaOf(kind) {
      const found = custom.find(({ row }) => row.group === kind.group && row.kind === kind.kind);
      return found ? crdSchema(found.crd, kind.version) : builtinSchema(kind);
    },
  };
}
