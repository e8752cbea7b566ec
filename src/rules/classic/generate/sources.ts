import { parseKindSelector } from '../../../kube/kind-selector.ts';
import { formatApiVersion, type Resource } from '../../../kube/resource.ts';
import type { LabelSelector } from '../../../kube/selector.ts';
import type { GenerateForeach } from '../../../policy/types.ts';
import type { GeneratedResource } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { fixed, fixedType } from '../variables/reads.ts';
import { compileValue } from '../variables/template.ts';
import { compileString, type Render } from '../variables/text.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject } from '../../../values/json.ts';
import { hasWildcard } from '../../../values/text/wildcard.ts';
import { sourceLabels, withLabels } from './labels.ts';

type Place = { apiVersion: string; kind: string; namespace: string; name: string };
type Make = Render<GeneratedResource[]>;

/** Compiles the `data`, `clone` or `cloneList` of a rule or of a loop. */
export function compileSource(spec: GenerateForeach, location: SourceLocation): Make {
  const [hasData, hasClone, hasList] = [
    spec.data !== undefined,
    Boolean(spec.clone?.name),
    Boolean(spec.cloneList?.kinds?.length),
  ];
  if (Number(hasData) + Number(hasClone) + Number(hasList) > 1) {
    location.error('only one of data, clone, cloneList, foreach can be specified', { onKey: true });
  }
  for (const field of hasList ? [] : (['kind', 'name'] as const)) {
    if (!spec[field]) location.error(`${field} can not be empty`, { onKey: true });
  }
  const text = (field: keyof Place): Render<string> => compileString(spec[field] ?? '', location.at(field));
  const [apiVersion, kind, namespace, name] = [text('apiVersion'), text('kind'), text('namespace'), text('name')];
  if (hasList) return compileCloneList(spec.cloneList ?? {}, location.at('cloneList'), namespace);
  const placeOf: Render<Place> = (context) =>
    context.scope.client.confine({
      apiVersion: apiVersion(context) || servedVersion(kind(context), context.scope),
      kind: kind(context),
      namespace: namespace(context),
      name: name(context),
    });
  if (hasClone) return compileClone(spec, location.at('clone'), placeOf);
  const dataOf = compileValue(spec.data ?? {}, location.at('data'));
  return (context) => {
    const data = dataOf(context);
    if (!isObject(data)) throw new EvaluationError('generate.data must be a map');
    return [{ resource: placed(data, placeOf(context)) }];
  };
}

function compileClone(
  { apiVersion, kind, clone = {} }: GenerateForeach,
  location: SourceLocation,
  placeOf: Render<Place>,
): Make {
  const type = { apiVersion: fixed(apiVersion), kind: fixed(kind) };
  location.reads.lookUp({ verb: 'get', ...type, namespace: fixed(clone.namespace), name: fixed(clone.name) });
  const namespaceOf = compileString(clone.namespace ?? '', location.at('namespace'));
  const nameOf = compileString(clone.name ?? '', location.at('name'));
  return (context) => {
    const place = placeOf(context);
    const from = { ...place, namespace: namespaceOf(context), name: nameOf(context) };
    if (from.namespace === place.namespace && from.name === place.name) return [];
    const source = context.scope.client.getResource(from);
    if (!source && context.scope.ports.isPartial) return [];
    if (!source)
      throw new EvaluationError(
        `source resource ${from.apiVersion}/${from.kind}/${from.namespace}/${from.name} not found`,
      );
    return [cloneOf(source, place)];
  };
}

function compileCloneList(
  list: NonNullable<GenerateForeach['cloneList']>,
  location: SourceLocation,
  targetOf: Render<string>,
): Make {
  const namespaceOf = compileString(list.namespace ?? '', location.at('namespace'));
  const selectorOf = list.selector && compileValue(list.selector, location.at('selector'));
  const kinds = (list.kinds ?? []).map((kind, index) => compileString(kind, location.at('kinds', index)));
  for (const kind of list.kinds ?? [])
    location.reads.lookUp({ verb: 'list', ...fixedType(kind), namespace: fixed(list.namespace) });
  return (context) =>
    kinds.flatMap((kindOf) => {
      const { client } = context.scope;
      const { group, version, kind } = parseKindSelector(kindOf(context));
      const apiVersion = hasWildcard(version)
        ? servedVersion(kind, context.scope)
        : formatApiVersion({ group: hasWildcard(group) ? '' : group, version });
      const target = client.confine({ apiVersion, kind, namespace: targetOf(context) });
      const selector = selectorOf?.(context) as LabelSelector | undefined;
      return client
        .listResources({ apiVersion, kind, namespace: namespaceOf(context) || undefined, selector })
        .filter(({ metadata }) => (metadata?.namespace ?? '') !== target.namespace)
        .map((source) => cloneOf(source, { ...target, name: source.metadata?.name ?? '' }));
    });
}

function servedVersion(kind: string, { ports }: Scope): string {
  const served = ports.discovery().findKind({ kind });
  return served ? formatApiVersion(served) : '';
}

function cloneOf(source: Resource, place: Place): GeneratedResource {
  const { labels, annotations, finalizers, ownerReferences, namespace } = source.metadata ?? {};
  // What the API server wrote belongs to the source, and so does an owner in another namespace.
  const kept = {
    labels,
    annotations,
    finalizers,
    ownerReferences: namespace === place.namespace ? ownerReferences : undefined,
  };
  const metadata = Object.fromEntries(Object.entries(kept).filter(([, value]) => value !== undefined));
  return { resource: withLabels(placed({ ...source, metadata } as Resource, place), sourceLabels(source)), source };
}

function placed(content: Resource, { apiVersion, kind, namespace, name }: Place): Resource {
  const { namespace: _, ...metadata } = content.metadata ?? {};
  return { ...content, apiVersion, kind, metadata: { ...metadata, name, ...(namespace && { namespace }) } };
}
