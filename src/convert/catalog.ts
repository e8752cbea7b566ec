import { builtinDiscovery, builtinSchema } from '../kube/builtin.ts';
import { isCrd, schemaAmong, withCrds } from '../kube/crd.ts';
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

/** Gives the kinds that an API server serves, by default the built-in ones, and those of any CRDs among `resources`. */
export function catalogOf(resources: readonly Resource[] = [], served = builtinDiscovery()): KindCatalog {
  const crds = resources.filter(isCrd);
  const schemaOf = (kind: GroupVersionKind): Schema | undefined => schemaAmong(crds, kind) ?? builtinSchema(kind);
  return {
    discovery: withCrds(served, crds),
    hasSample: (kind) => resources.some((each) => each.kind === kind),
    schemaOf,
  };
}
