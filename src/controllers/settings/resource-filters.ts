import { parseKindSelector } from '../../kube/kind-selector.ts';
import { isNamespace, type GroupVersionKind } from '../../kube/resource.ts';
import { compileWildcard, type TextMatcher } from '../../values/text/wildcard.ts';

const MAX_REMEMBERED_KINDS = 1000;

export type FilterPatterns = Record<'group' | 'version' | 'kind' | 'subresource' | 'namespace' | 'name', string>;

type Filter = Record<keyof FilterPatterns, TextMatcher>;

/** Compiles a run of `[kind,namespace,name]`. A filter on a namespace covers the Namespace itself too. */
export function compileResourceFilters(
  text: string,
): (kind: GroupVersionKind, subresource: string, namespace: string, name: string) => boolean {
  if (text.replace(/\[[^[\]]*\]|[\s,]/g, '')) throw new Error('must be a run of [kind,namespace,name]');
  const filters = parseResourceFilters(text).map(compileFilter);
  const byKind = new Map<string, Filter[]>();
  return ({ group, version, kind }, subresource, namespace, name) => {
    let candidates = byKind.get(kind);
    if (!candidates) {
      if (byKind.size >= MAX_REMEMBERED_KINDS) byKind.clear();
      byKind.set(kind, (candidates = filters.filter((filter) => filter.kind(kind))));
    }
    const isAboutNamespace = isNamespace({ group, kind });
    for (const filter of candidates) {
      const isPlaced =
        (filter.namespace(namespace) && filter.name(name)) || (isAboutNamespace && filter.namespace(name));
      if (isPlaced && filter.group(group) && filter.version(version) && filter.subresource(subresource)) return true;
    }
    return false;
  };
}

export function parseResourceFilters(text: string): FilterPatterns[] {
  return Array.from(text.matchAll(/\[([^[\]]+)\]/g), ([, entry = '']) => {
    const [selector = '', namespace = '', name = ''] = entry.split(',').map((part) => part.trim());
    return { ...parseKindSelector(selector), namespace, name };
  });
}

function compileFilter(patterns: FilterPatterns): Filter {
  return Object.fromEntries(
    Object.entries(patterns).map(([key, pattern]) => [key, compileWildcard(pattern)]),
  ) as Filter;
}
