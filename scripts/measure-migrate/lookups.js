import { builtinDiscovery, isCrd, parseApiVersion, standInsFor } from './product.js';

const LIST_ACROSS = /^\/(?:api|apis\/[^/]+)\/[^/]+\/(\w+)(?:\?|$)/;

/** What `migrate` would put into a context file for these values, each resource with the type that finds it. */
export function contextFor(rules, values, object) {
  const { resources: all, images } = standInsFor(rules, values, object);
  const definitions = all.filter(isCrd).map(({ spec }) => ({
    apiVersion: `${spec.group}/${spec.versions[0].name}`,
    kind: spec.names.kind,
    resource: spec.names.plural,
  }));
  const typeOf = ({ apiVersion, kind }) =>
    definitions.find((each) => each.kind === kind) ?? {
      apiVersion,
      kind,
      resource: builtinDiscovery().findKind({ ...parseApiVersion(apiVersion), kind }).resource,
    };
  // The CLI cannot list a kind of which it holds nothing, so each kind gets a resource in a namespace of its own.
  const unlisted = [...definitions, ...listedKinds(rules, values)].map(({ apiVersion, kind }) => ({
    apiVersion,
    kind,
    metadata: { name: 'unlisted', namespace: 'unlisted' },
  }));
  // Asked for a list across namespaces, the CLI gives only the resources that name none.
  const listedAcross = entriesOf(rules, values).map(({ apiCall }) => LIST_ACROSS.exec(apiCall?.urlPath ?? '')?.[1]);
  const placed = (each) =>
    listedAcross.includes(typeOf(each).resource)
      ? { ...each, metadata: { ...each.metadata, namespace: undefined } }
      : each;
  const resources = [
    ...all.filter((each) => !isCrd(each)).map(placed),
    ...new Map(unlisted.map((each) => [each.kind, each])).values(),
  ];
  return {
    images,
    resources: resources.map((each) => ({
      type: typeOf(each),
      object: each,
      isCustom: definitions.some(({ kind }) => kind === each.kind),
    })),
  };
}

function entriesOf(rules, values) {
  return rules.flatMap(({ context = [] }) => context).filter(({ name }) => values[name] !== undefined);
}

/** The built-in kinds that the rules list within one namespace. */
function listedKinds(rules, values) {
  return entriesOf(rules, values).flatMap(({ apiCall }) => {
    const [, apiVersion, resource] = /^\/apis?\/(.+)\/namespaces\/[^/]+\/(\w+)$/.exec(apiCall?.urlPath ?? '') ?? [];
    const row = resource && builtinDiscovery().findResource({ ...parseApiVersion(apiVersion), resource });
    return row ? [{ apiVersion, kind: row.kind }] : [];
  });
}
