// Translates the context entries that look something up into calls of Kyverno's CEL libraries.
import type { Schema } from '../../kube/openapi.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { ContextEntry } from '../../policy/types.ts';
import { hasVariables, parseTemplate } from '../../rules/classic/variables/syntax.ts';
import { binary, choose, macro, not, or, TRUE } from '../cel/logic.ts';
import { hasType } from '../cel/text.ts';
import { call, type Cel, concat, list, literal, local, method, name, named, select } from '../cel/tree.ts';
import { type MatchedResource, requirePlural, resolveKind } from '../match/kinds.ts';
import { mapOf } from '../query/compose.ts';
import { spellText, translateValue } from '../query/template.ts';
import { refuse } from '../refusal.ts';
import { collect, fieldAt, itemsOf, where } from '../value/sequence.ts';
import { InputShape } from '../value/shape.ts';
import { constant, field, orElse, type TranslatedValue } from '../value/value.ts';
import { parseApiPath } from './api-path.ts';
import type { Environment } from './environment.ts';

type ApiCall = NonNullable<ContextEntry['apiCall']>;

export function lookUp(
  { configMap, apiCall, imageRegistry, globalReference }: ContextEntry,
  env: Environment,
): TranslatedValue {
  if (env.target === 'native')
    return ownNamespace(apiCall, env) ?? refuse('a lookup, which the API server cannot make');
  const text = (template: string): Cel => spellText(template, env);
  if (configMap) {
    const namespace = text(configMap.namespace || env.namespace || 'default');
    return { ...getResource('v1', 'configmaps', namespace, text(configMap.name), env), holdsWildcards: true };
  }
  if (apiCall) {
    if (apiCall.default != null) refuse('a default for a failed call, since CEL cannot catch an error');
    return apiCall.service ? callService(apiCall, apiCall.service, env) : callApi(apiCall, env);
  }
  if (imageRegistry) {
    if (imageRegistry.imageRegistryCredentials) refuse('registry credentials in a context entry');
    const data = reply('image', method(name('image'), 'GetMetadata', text(imageRegistry.reference)), undefined, env);
    return {
      ...data,
      fields: (key) =>
        key === 'configData'
          ? { ...field({ ...data, shapes: [] }, 'config'), shapes: field(data, key).shapes }
          : undefined,
    };
  }
  const [entry = '', projection = ''] = globalReference?.name.split('.') ?? [];
  return reply('global', method(name('globalContext'), 'Get', text(entry), text(projection)), undefined, env);
}

const OWN_NAMESPACE = /^\/api\/v1\/namespaces\/\{\{\s*request\.(?:object\.metadata\.)?namespace\s*\}\}$/;

/** The API server makes no lookups, but it hands a policy the Namespace of the request. */
function ownNamespace(apiCall: ApiCall | undefined, env: Environment): TranslatedValue | undefined {
  const isOwn = OWN_NAMESPACE.test(apiCall?.urlPath ?? '') && apiCall?.method !== 'POST' && apiCall?.default == null;
  if (!isOwn || !env.matched.every(({ row }) => row?.namespaced)) return undefined;
  return reply('v1 namespaces', untyped(name('namespaceObject')), schemaOf('v1', 'namespaces', env), env);
}

function reply(key: string, get: Cel, schema: Schema | undefined, { readings }: Environment): TranslatedValue {
  const shape = readings.lookups.get(key) ?? new InputShape(schema);
  readings.lookups.set(key, shape);
  return { get, present: TRUE, schema, shapes: [shape] };
}

function schemaOf(apiVersion: string, resource: string, { catalog }: Environment): Schema {
  const row = catalog.discovery.resources.find(
    (each) => formatApiVersion(each) === apiVersion && each.resource === resource,
  );
  const metadata = catalog.schemaOf({ group: '', version: 'v1', kind: 'Pod' })?.properties?.['metadata'] ?? {};
  const schema = row && catalog.schemaOf(row);
  return {
    ...schema,
    type: 'object',
    properties: { ...schema?.properties, metadata: { ...metadata, required: ['name'] } },
    required: resource === 'configmaps' ? ['metadata', 'data'] : ['metadata'],
  };
}

/** Kyverno declares the replies of lookups as `any`, and compiles no loop over that type. It does over `dyn`. */
const untyped = (get: Cel): Cel => call('dyn', get);

/** The functions of a namespaced policy take no namespace. */
function callResource(
  verb: string,
  apiVersion: string,
  resource: string,
  namespace: Cel,
  rest: Cel[],
  env: Environment,
): Cel {
  const args = [literal(apiVersion), literal(resource), ...(env.namespace ? [] : [namespace]), ...rest];
  return untyped(method(name('resource'), verb, ...args));
}

/** Resolves a kind that a rule clones or targets. It gives undefined if it is a variable or of no known version. */
export function lookedUpKind(
  written: string,
  env: Environment,
): (MatchedResource & { apiVersion: string }) | undefined {
  const [found] = hasVariables(written) ? [] : resolveKind(written, env.catalog);
  if (!found || found.version === '*') return undefined;
  requirePlural(found);
  const type = { ...found, group: found.group === '*' ? '' : found.group };
  const apiVersion = formatApiVersion(type);
  env.readings.kinds.set(`${apiVersion} ${found.resource}`, found.kind);
  return { ...type, apiVersion };
}

export function getResource(
  apiVersion: string,
  resource: string,
  namespace: Cel,
  itsName: Cel,
  env: Environment,
): TranslatedValue {
  const get = callResource('Get', apiVersion, resource, namespace, [itsName], env);
  return reply(`${apiVersion} ${resource}`, get, schemaOf(apiVersion, resource, env), env);
}

export function listResources(apiVersion: string, resource: string, namespace: Cel, env: Environment): TranslatedValue {
  const all = callResource('List', apiVersion, resource, namespace, [], env);
  const { schema, shapes = [] } = reply(`${apiVersion} ${resource}`, all, schemaOf(apiVersion, resource, env), env);
  const get = named(resource, { op: 'select', target: all, key: literal('items'), optional: false });
  return {
    get,
    present: TRUE,
    schema: { type: 'array', items: schema },
    shapes: shapes.map((items) => Object.assign(new InputShape(), { items })),
    hint: resource,
  };
}

function bodyOf({ data = [] }: ApiCall, env: Environment): Cel {
  return call('dyn', mapOf(data.map(({ key, value }) => [translateValue(key, env), translateValue(value, env)])).get);
}

function callApi(source: ApiCall, env: Environment): TranslatedValue {
  const variables: string[] = [];
  const written = source.urlPath ?? '';
  const path = parseTemplate(written).map((piece) =>
    typeof piece === 'string' ? piece : `<${variables.push(written.slice(piece.start, piece.end)) - 1}>`,
  );
  const text = (part: string): Cel =>
    spellText(
      part.replaceAll(/<(\d+)>/g, (_, at) => variables[Number(at)] ?? ''),
      env,
    );
  const address = parseApiPath(path.join('')) ?? refuse(`the API path ${written}, which names no resource`);
  const { apiVersion, resource, selectors } = address;
  if (`${apiVersion}${resource}`.includes('<')) refuse('a variable in place of the kind in an API path');
  const namespace = text(address.namespace);
  if (source.method === 'POST')
    return reply(
      'post',
      callResource('Post', apiVersion, resource, namespace, [bodyOf(source, env)], env),
      undefined,
      env,
    );
  if (address.name) return getResource(apiVersion, resource, namespace, text(address.name), env);
  const all = listResources(apiVersion, resource, namespace, env);
  const selected = selectors.reduce((items, { path: steps, operator, value }) => {
    const found = fieldAt(items.item, steps);
    if (!value.includes('<')) found.shapes?.forEach((shape) => shape.add([value]));
    return where(items, binary(orElse(found, '').get, operator, text(value)));
  }, itemsOf(all));
  return mapOf([[constant('items'), selectors.length > 0 ? collect(selected) : all]]);
}

function callService(
  source: ApiCall,
  { url, caBundle, headers = [] }: NonNullable<ApiCall['service']>,
  env: Environment,
): TranslatedValue {
  const text = (template: string): Cel => spellText(template, env);
  const client = caBundle ? method(name('http'), 'Client', text(caBundle)) : name('http');
  const sent: Cel[] =
    headers.length > 0
      ? [{ op: 'map', entries: headers.map(({ key, value }) => [literal(key), call('string', text(value))]) }]
      : [];
  const get =
    source.method === 'POST'
      ? method(client, 'Post', text(url), bodyOf(source, env), ...sent)
      : method(client, 'Get', text(url), ...sent);
  return reply('http', ifSuccessful(get), undefined, env);
}

/**
 * A classic rule gives an error for a reply that is not a success, and CEL's `http` gives the reply. CEL cannot raise an
 * error, so the expression reads a key that is not there.
 */
function ifSuccessful(request: Cel): Cel {
  const response = local('response');
  const status = select(response, 'statusCode');
  // Kyverno 1.17 gives the error itself, and gives the body of a success with no status.
  const statusClass = binary(method(select(response, 'statusCode', true), 'orValue', literal(200)), '/', literal(100));
  const isSuccess = or(not(hasType(response, 'map')), binary(statusClass, '==', literal(2)));
  const error = select(untyped(literal({})), concat([literal('HTTP '), call('string', status)]));
  return select(macro(list([untyped(request)]), 'map', response, choose(isSuccess, response, error)), literal(0));
}
