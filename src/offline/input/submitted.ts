import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import { guessPlural } from '../../kube/plural.ts';
import { kindOf, type GroupVersionKind, type Resource } from '../../kube/resource.ts';
import { findKindDefinition } from '../../policy/kinds.ts';
import { setOwn, type Json, type JsonObject } from '../../values/json.ts';
import { withField } from '../../values/json/copy.ts';

const VERBS = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];
const MAP_FIELDS = new Set(['annotations', 'labels', 'matchLabels', 'nodeSelector', 'data', 'stringData']);

/** Uses what is known of the kind in any version. An unknown kind is taken to be namespaced, with a regular plural. */
export function guessResource(type: GroupVersionKind, discovery: Discovery): ApiResource {
  const { group, version, kind } = type;
  const known = discovery.findKind({ group, kind }) ?? findKindDefinition(type);
  const resource = known && 'plural' in known ? known.plural : (known?.resource ?? guessPlural(kind));
  return { group, version, kind, resource, namespaced: known?.namespaced ?? true, verbs: VERBS };
}

/** Completes a manifest for a request: it gets `namespace` if it needs one, and a null `labels:` becomes `{}`. */
export function asSubmitted(manifest: Resource, discovery: Discovery, namespace = 'default'): Resource {
  const resource = fillEmptyMaps(manifest) as Resource;
  if (resource.metadata?.namespace || !guessResource(kindOf(resource), discovery).namespaced) return resource;
  return withField(resource, 'metadata', withField(resource.metadata ?? {}, 'namespace', namespace));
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
