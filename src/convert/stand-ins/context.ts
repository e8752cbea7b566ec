// A test's values file gives a classic rule the result of a lookup. A CEL policy always makes the lookup, so its test
// needs the resources and images that lead to that result.
import { compileJmesPath } from '../../jmespath/compile.ts';
import { JmesPathSyntaxError } from '../../jmespath/errors.ts';
import { parseJmesPath } from '../../jmespath/parser.ts';
import { builtinDiscovery } from '../../kube/builtin.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import { parseApiVersion, type Resource } from '../../kube/resource.ts';
import type { ClassicRule, ContextEntry } from '../../policy/types.ts';
import { parseTemplate, type Piece } from '../../rules/classic/variables/syntax.ts';
import { asText } from '../../rules/classic/variables/text.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isObject, type Json, type JsonObject, own, valueAt } from '../../values/json.ts';
import { overlay, splitDottedKey } from '../../values/json/overlay.ts';
import { parseApiPath } from '../rule/api-path.ts';
import { preimage } from './preimage.ts';

/** The spec of a context file. */
export interface StandIns {
  readonly resources: readonly Resource[];
  readonly images: readonly JsonObject[];
}

/** Guesses what `rules` must find for their lookups to give `values`, whose keys may be dotted paths. */
export function standInsFor(
  rules: readonly ClassicRule[],
  values: JsonObject,
  object: Resource,
  discovery: Discovery = builtinDiscovery(),
): StandIns {
  const request = {
    operation: 'CREATE',
    name: object.metadata?.name ?? '',
    namespace: object.metadata?.namespace ?? '',
    object,
  };
  const given = Object.entries(values).reduce<Json>((all, [key, value]) => overlay(all, value, splitDottedKey(key)), {
    request,
  } as Json);
  const variables = isObject(given) ? { ...given } : {};
  const [resources, images]: [Resource[], JsonObject[]] = [[], []];
  for (const { name, apiCall, configMap, imageRegistry, variable } of valuesUnder('context', [
    ...rules,
  ] as Json).flat() as ContextEntry[]) {
    const wanted = own(variables, name);
    // Later lookups may be addressed by a variable that the values do not give.
    if (wanted === undefined && variable) variables[name] = evaluated(variable, variables);
    if (wanted === undefined) continue;
    const [query = '@'] = spellings((apiCall ?? imageRegistry)?.jmesPath ?? '@', variables);
    const reply = unlessFaulty(() => preimage(parseJmesPath(query), wanted));
    if (!isObject(reply)) continue;
    const { configData, ...data } = reply;
    for (const image of imageRegistry ? spellings(imageRegistry.reference, variables) : [])
      images.push({ image, ...data, ...(configData !== undefined && { config: configData }) });
    const path = configMap
      ? `/api/v1/namespaces/${configMap.namespace ?? 'default'}/configmaps/${configMap.name}`
      : apiCall?.urlPath;
    for (const each of path ? spellings(path, variables) : []) resources.push(...resourcesAt(each, reply, discovery));
  }
  return { resources, images };
}

function valuesUnder(key: string, tree: Json | undefined): Json[] {
  if (typeof tree !== 'object' || tree === null) return [];
  return Object.entries(tree).flatMap(([name, value]) => (name === key ? [value] : valuesUnder(key, value)));
}

function unlessFaulty(work: () => Json): Json {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError || error instanceof JmesPathSyntaxError) return null;
    throw error;
  }
}

function search(query: string, data: Json): Json {
  return unlessFaulty(() => compileJmesPath(query).run(data, { now: () => 0, random: () => 0 }));
}

function evaluated(
  { value, jmesPath, default: fallback }: NonNullable<ContextEntry['variable']>,
  variables: JsonObject,
): Json {
  const subject = typeof value === 'string' ? (spellings(value, variables)[0] ?? '') : (value ?? variables);
  return (jmesPath ? search(spellings(jmesPath, variables)[0] ?? '@', subject) : subject) ?? fallback ?? null;
}

/** What a template can become. A field of a loop's element is taken to be any field of that name in the object. */
function spellings(template: string, variables: JsonObject): string[] {
  const [, key] = /\belement\.(\w+)/.exec(template) ?? [];
  const elements = key
    ? valuesUnder(key, valueAt(variables, ['request', 'object'])).map((value) => ({ [key]: value }))
    : [{}];
  const spell = (pieces: readonly Piece[], data: Json): string =>
    pieces
      .map((piece) => (typeof piece === 'string' ? piece : asText(search(spell(piece.inside, data), data) ?? '')))
      .join('');
  return [...new Set(elements.map((element) => spell(parseTemplate(template), { ...variables, element })))];
}

function resourcesAt(path: string, reply: JsonObject, discovery: Discovery): Resource[] {
  const address = parseApiPath(path);
  if (!address) return [];
  const { apiVersion, resource, name, selectors } = address;
  const type = { ...parseApiVersion(apiVersion), resource };
  // Only the plural matters to a lookup, so any name will do for a kind that nothing describes.
  const row = discovery.findResource(type) ?? {
    ...type,
    kind: `Kind${resource.replaceAll(/\W/g, '')}`,
    namespaced: true,
    verbs: [],
  };
  const namespace = address.namespace || (row.namespaced && 'default');
  const made = (fields: Json, itsName: string): Resource => {
    const selected = selectors
      .filter(({ operator }) => operator === '==')
      .reduce((item, term) => overlay(item, term.value, term.path), fields);
    return overlay(
      { apiVersion, kind: row.kind, metadata: { name: itsName, ...(namespace && { namespace }) } },
      selected,
      [],
    ) as Resource;
  };
  const items = name
    ? [made(reply, name)]
    : [reply['items'] ?? []].flat().map((item, at) => made(item, `listed-${at + 1}`));
  return builtinDiscovery().findResource(type) ? items : [definitionOf(row), ...items];
}

/** Writes the smallest CRD from which a test can learn a kind's plural name. */
export function definitionOf({ group, version, kind, resource, namespaced }: ApiResource): Resource {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${resource}.${group}` },
    spec: {
      group,
      names: { kind, plural: resource },
      scope: namespaced ? 'Namespaced' : 'Cluster',
      versions: [{ name: version, served: true, storage: true }],
    },
  };
}
