import { parseKindSelector } from '../../../kube/kind-selector.ts';
import { formatApiVersion, type Resource } from '../../../kube/resource.ts';
import type { LabelSelector } from '../../../kube/selector.ts';
import type { MutateTarget } from '../../../policy/types.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { MutatedTarget } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { fixed, fixedType } from '../variables/reads.ts';
import { compileValue } from '../variables/template.ts';
import { compileString, type Render } from '../variables/text.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { hasWildcard, literalName, matchWildcard } from '../../../values/text/wildcard.ts';

interface Found extends Pick<MutatedTarget, 'storedAs'> {
  readonly resource: Resource;
  readonly subresource: string | undefined;
}

/** Finds the existing resources that a target names. Its name and namespace may be left out, or hold wildcards. */
export function compileTargetLookup(spec: MutateTarget, location: SourceLocation): Render<Found[]> {
  if (!spec.kind) location.error('a target needs a kind');
  const text = (field: 'apiVersion' | 'kind' | 'namespace' | 'name'): Render<string> =>
    compileString(spec[field] ?? '', location.at(field));
  const [apiVersionOf, kindOf, namespaceOf, nameOf] = [
    text('apiVersion'),
    text('kind'),
    text('namespace'),
    text('name'),
  ];
  const selectorOf = spec.selector && compileValue(spec.selector, location.at('selector'));
  const named = {
    ...fixedType([fixed(spec.apiVersion), spec.kind].filter(Boolean).join('/')),
    namespace: fixed(spec.namespace),
  };
  location.reads.lookUp({ verb: 'get', ...named, name: fixed(spec.name) });
  if (spec.selector || !isExact(spec.name ?? '') || hasWildcard(spec.namespace ?? '')) {
    location.reads.lookUp({ verb: 'list', ...named, subresource: undefined });
  }
  return (context) => {
    const { client } = context.scope;
    const { subresource, ...type } = resolveKind(apiVersionOf(context), kindOf(context), context.scope);
    const [namespace, name] = [namespaceOf(context) || client.confinedTo || '', nameOf(context)];
    const selector = selectorOf?.(context) as LabelSelector | undefined;
    const storedAs = { apiVersion: type.apiVersion, kind: type.kind };
    const query = {
      ...storedAs,
      namespace: type.namespaced && isExact(namespace) ? namespace : undefined,
    };
    if (isExact(name) && !selector && (query.namespace || !type.namespaced)) {
      const resource = client.getResource({ ...query, name, subresource });
      if (!resource) throw new EvaluationError(`${type.kind} "${name}" not found`);
      return [{ resource, subresource, storedAs }];
    }
    const listed = client
      .listResources({ ...query, selector })
      .filter(
        ({ metadata }) =>
          matchWildcard(name || '*', metadata?.name ?? '') &&
          (!type.namespaced || matchWildcard(namespace || '*', metadata?.namespace ?? '')),
      );
    return mapConcurrently(listed, (parent) => {
      const place = { namespace: parent.metadata?.namespace, name: parent.metadata?.name ?? '' };
      const resource = subresource ? client.getResource({ ...query, ...place, subresource }) : parent;
      return resource ? { resource, subresource, storedAs } : [];
    }).flat();
  };
}

function isExact(name: string): boolean {
  return name !== '' && !hasWildcard(name);
}

function resolveKind(
  apiVersion: string,
  kindText: string,
  { ports }: Scope,
): { apiVersion: string; kind: string; subresource: string | undefined; namespaced: boolean } {
  const { group, version, kind, subresource } = parseKindSelector([apiVersion, kindText].filter(Boolean).join('/'));
  const served = ports.discovery().findKind({ group: literalName(group), version: literalName(version), kind });
  return {
    apiVersion: served ? formatApiVersion(served) : apiVersion,
    kind,
    subresource: subresource || undefined,
    namespaced: served?.namespaced ?? true,
  };
}
