// A classic rule names kinds, and a CEL policy names resources. This file finds the resources of each kind.
import { objectMetaSchema } from '../../kube/builtin.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { type KindSelector, parseKindSelector } from '../../kube/kind-selector.ts';
import type { Schema } from '../../kube/openapi.ts';
import { KINDS } from '../../policy/kinds.ts';
import { compileWildcard, hasWildcard, matchWildcard } from '../../values/text/wildcard.ts';
import type { KindCatalog } from '../catalog.ts';
import { and, choose, FALSE, or, TRUE } from '../cel/logic.ts';
import { matchesAnyWildcard, matchesWildcard } from '../cel/text.ts';
import { type Cel, literal, method, name, select } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import { STRING } from '../value/value.ts';

/** A resource that a rule matches. A part that is not known is `*`. */
export interface MatchedResource extends KindSelector {
  readonly resource: string;
  /** The row is absent if neither Kubernetes nor a CRD describes the kind. */
  readonly row?: ApiResource;
  /** Whether the resource rule takes in more than the kind, so that a condition must narrow it. */
  readonly isWider?: boolean;
  /** Whether the rule names no version, and so matches those that the catalog lacks too. */
  readonly anyVersion?: boolean;
}

/** Built-in kinds that the API server no longer serves in any version. */
const REMOVED_KINDS = [{ group: 'policy', kind: 'PodSecurityPolicy', plural: 'podsecuritypolicies' }];

export function resolveKind(text: string, catalog: KindCatalog): MatchedResource[] {
  const { discovery } = catalog;
  const wanted = parseKindSelector(text);
  const widen = (part: string): string => (hasWildcard(part) ? '*' : part);
  const isWider = Object.values(wanted).some((part) => hasWildcard(part) && part !== '*');
  const parts = {
    group: widen(wanted.group),
    version: widen(wanted.version),
    subresource: widen(wanted.subresource),
    isWider,
  };
  if (hasWildcard(wanted.kind)) return [{ ...parts, kind: '*', resource: '*' }];
  const rows = discovery.resources.filter(
    (row) =>
      row.kind === wanted.kind &&
      (row.subresource ?? '') === (parts.subresource === '*' ? '' : parts.subresource) &&
      matchWildcard(wanted.group, row.group) &&
      matchWildcard(wanted.version, row.version),
  );
  if (rows.length === 0) return resolveUnserved({ ...parts, kind: wanted.kind }, catalog);
  return rows.map((row) => ({
    ...parts,
    group: row.group,
    version: row.version,
    kind: row.kind,
    resource: row.resource,
    row,
    anyVersion: parts.version === '*',
  }));
}

/** A plural is never guessed, since a policy with a wrong one matches nothing and reports no fault. */
function resolveUnserved(wanted: Omit<MatchedResource, 'resource'>, catalog: KindCatalog): MatchedResource[] {
  const served = catalog.discovery.resources.map(({ group, kind, resource }) => ({ group, kind, plural: resource }));
  const known = [...served, ...REMOVED_KINDS, ...KINDS].find(
    ({ group, kind }) => kind === wanted.kind && ['*', 'extensions', group].includes(wanted.group),
  );
  if (known) return [{ ...wanted, resource: known.plural }];
  const unnamed = { ...wanted, resource: '*', isWider: true };
  if (wanted.subresource) requirePlural(unnamed);
  return [unnamed];
}

/** Whether the policy must take in every resource of the kind's group, and tell the kind by a condition. */
export function lacksPlural({ kind, resource }: MatchedResource): boolean {
  return resource === '*' && kind !== '*';
}

export function requirePlural(matched: MatchedResource): void {
  if (lacksPlural(matched))
    refuse(`the kind ${matched.kind}, whose plural name is not known: give its CRD with -r, or use --cluster`);
}

export function bodyKindOf({ row, group, version, kind }: MatchedResource): {
  group: string;
  version: string;
  kind: string;
} {
  return row?.bodyKind ?? { group, version, kind };
}

/** Returns a schema that fits the body of every request for these resources. */
export function commonSchema(matched: readonly MatchedResource[], catalog: KindCatalog): Schema {
  const schemas = matched.map((each) => (each.subresource === '*' ? undefined : catalog.schemaOf(bodyKindOf(each))));
  const hasMetadata = matched.every(({ subresource }, at) => !subresource || schemas[at]?.properties?.['metadata']);
  const shared = intersect(schemas);
  const isWorkload = matched.every(
    ({ kind, row, subresource }) =>
      row && !subresource && /^(?:Pod|Deployment|StatefulSet|DaemonSet|Job|CronJob)$/.test(kind),
  );
  return {
    ...shared,
    type: 'object',
    properties: { ...shared?.properties, apiVersion: STRING, kind: STRING, metadata: objectMetaSchema() },
    required: ['apiVersion', 'kind', ...(hasMetadata ? ['metadata'] : []), ...(isWorkload ? ['spec'] : [])],
  };
}

/** A field that only some of the schemas have keeps its type, since it is absent from the others. */
function intersect(schemas: readonly (Schema | undefined)[], inAll = true): Schema | undefined {
  const [first] = schemas;
  if (!first || schemas.some((schema) => !schema || schema.type !== first.type)) return undefined;
  if (inAll && schemas.every((schema) => schema === first)) return first;
  if (first.items) return { type: first.type, items: intersect(schemas.map((schema) => schema?.items)) };
  if (!first.properties) return first;
  const properties = {};
  for (const key of new Set(schemas.flatMap((schema) => Object.keys(schema?.properties ?? {})))) {
    const get = (): Schema | undefined => intersect(schemas.flatMap((schema) => schema?.properties?.[key] ?? []));
    Object.defineProperty(properties, key, { enumerable: true, get });
  }
  const required = first.required?.filter((key) => schemas.every((schema) => schema?.required?.includes(key)));
  return { type: first.type, properties, required };
}

/** Whether a request, which is known to be for one of `matched`, is for one of `kinds`. */
export function isOfKinds(kinds: readonly string[], matched: readonly MatchedResource[]): Cel {
  const selectors = kinds.map(parseKindSelector);
  if (matched.every((each) => selectors.some((selector) => PARTS.every((part) => covers(selector, each, part)))))
    return TRUE;
  const tests = selectors.map((selector) => ({ selector, parts: openParts(selector, matched) }));
  const byKindAlone = tests.filter(({ parts }) => parts?.join() === 'kind');
  const hasSubresources = matched.some(({ subresource }) => subresource);
  const kindIs = (names: readonly string[]): Cel => {
    const asWritten = matchesAnyWildcard(requestPart('kind', 'kind'), names);
    if (!hasSubresources) return asWritten;
    // The kind of a request for a subresource is that of its body.
    if (names.some(hasWildcard)) refuse('a wildcard in a kind, in a rule that also matches subresources');
    matched.forEach(requirePlural);
    const plurals = names.map(
      (each) =>
        matched.find(({ kind }) => kind === each)?.resource ??
        refuse(`the kind ${each} beside a wildcard, in a rule that also matches subresources`),
    );
    return matchesAnyWildcard(requestPart('resource', 'resource'), plurals);
  };
  const partIs = (selector: KindSelector, part: keyof KindSelector): Cel => {
    if (part === 'kind') return kindIs([selector.kind]);
    if (part !== 'subresource') return matchesWildcard(requestPart('resource', part), selector[part]);
    const subresource = method(select(name('request'), 'subResource', true), 'orValue', literal(''));
    return matchesAnyWildcard(subresource, [
      selector.subresource,
      ...(selector.kind === 'Pod' ? ['ephemeralcontainers'] : []),
    ]);
  };
  return or(
    kindIs(byKindAlone.map(({ selector }) => selector.kind)),
    ...tests
      .filter((test) => !byKindAlone.includes(test))
      .map(({ selector, parts }) =>
        choose(literal(Boolean(parts)), and(...(parts ?? []).map((part) => partIs(selector, part))), FALSE),
      ),
  );
}

const PARTS = ['kind', 'group', 'version', 'subresource'] as const;

function covers(selector: KindSelector, matched: MatchedResource, part: keyof KindSelector): boolean {
  return isOpen(matched, part) ? selector[part] === '*' : compileWildcard(selector[part])(matched[part]);
}

/** Whether the resource rule lets any value of this part through. */
function isOpen(matched: MatchedResource, part: keyof KindSelector): boolean {
  return matched[part] === '*' || (part === 'kind' && lacksPlural(matched));
}

/** Lists the parts of the selector that a condition must test. Returns undefined if it can select none of `matched`. */
function openParts(selector: KindSelector, matched: readonly MatchedResource[]): (keyof KindSelector)[] | undefined {
  let left = matched;
  const open = PARTS.filter((part) => {
    const isSettled = left.every((each) => covers(selector, each, part));
    left = left.filter((each) => isOpen(each, part) || covers(selector, each, part));
    return !isSettled;
  });
  return left.length > 0 ? open : undefined;
}

function requestPart(of: string, part: string): Cel {
  return select(select(name('request'), of), part);
}
