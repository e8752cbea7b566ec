import { AbsentValueError, MissingKeyError } from '../../../jmespath/compile.ts';
import type { ContextEntry } from '../../../policy/types.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Json } from '../../../values/json.ts';
import { countingLevels, LimitError } from '../../../values/limit-error.ts';
import { checkSize, measure } from '../../../values/json/size.ts';
import { NotGivenError } from '../../../runtime/ports.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from './context.ts';
import { noteSecrets } from '../verify-images/keys.ts';
import { fixed, notePathCall } from './reads.ts';
import { compileValue } from './template.ts';
import { compileQueryField, compileString, type Render } from './text.ts';
import { unitsSpent } from '../../../values/meter.ts';
import { noteHeld } from './held.ts';

type Source<K extends keyof ContextEntry> = NonNullable<ContextEntry[K]>;

const RESERVED_NAMES = new Set([
  'request',
  'images',
  'element',
  'elementIndex',
  'serviceAccountName',
  'serviceAccountNamespace',
]);

/** Adds context entries. Each is loaded when it is first read, if at all. */
export function compileEntries(
  entries: readonly ContextEntry[] | undefined,
  location: SourceLocation,
): Render<Context> {
  const loaders = (entries ?? []).map((entry, index) => ({
    name: entry.name,
    load: compileEntry(entry, location.at(index)),
  }));
  return (outer) => {
    let context = outer;
    for (const { name, load } of loaders) context = context.withLazy(name, load);
    return context;
  };
}

function compileEntry(entry: ContextEntry, location: SourceLocation): Render {
  const { name } = entry;
  if (RESERVED_NAMES.has(name)) {
    location.at('name').error(`entry name ${name} is invalid as it conflicts with a pre-defined variable ${name}`);
  }
  const load = countingLevels(measure(entry as Json).depth, compileSource(entry, location));
  const failure = `failed to ${entry.globalReference ? 'marshal APICall data for' : 'load'} context entry ${name}`;
  return (context) => {
    // A given value stands in for a lookup. What the policy computes is what is being tested.
    const given = entry.variable ? undefined : context.given(name);
    if (given !== undefined) return given;
    let value: Json;
    try {
      const started = unitsSpent();
      value = noteHeld(load(context), started, location, context.scope);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      const message = `${failure}: ${error.message}`;
      // Kyverno's command line leaves such an entry out. A server that lacks the data must not decide without it.
      if (error instanceof NotGivenError && context.scope.request.trigger !== 'admission')
        throw new AbsentValueError(name, message);
      if (error instanceof LimitError) throw error.message.startsWith('failed to') ? error : new LimitError(message);
      // A loop passes over an item for a missing key, also one that its precondition reads through a variable.
      throw entry.variable && error instanceof MissingKeyError ? error : new EvaluationError(message);
    }
    // Only a value that the policy computes is shown: what was looked up may be secret.
    const values = entry.variable ? { [name]: value } : undefined;
    context.scope.trace?.push({ step: 'variable', path: location.path, held: true, text: name, values });
    return value;
  };
}

/** Runs `work`, and says in any fault what was being done. */
export function explained<T>(doing: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof EvaluationError ? new EvaluationError(`${doing}: ${error.message}`) : error;
  }
}

function compileSource(entry: ContextEntry, location: SourceLocation): Render {
  if (entry.configMap) return compileConfigMap(entry.configMap, location.at('configMap'));
  if (entry.apiCall) return compileApiCall(entry.apiCall, location.at('apiCall'));
  if (entry.globalReference) return compileGlobalReference(entry.globalReference, location.at('globalReference'));
  if (entry.imageRegistry) return compileImageRegistry(entry.imageRegistry, location.at('imageRegistry'));
  return compileComputed(entry.variable ?? {}, location.at('variable'));
}

function compileComputed({ value, jmesPath, default: fallback }: Source<'variable'>, location: SourceLocation): Render {
  if (value == null && !jmesPath) location.error('a variable must define a value or a jmesPath expression');
  const subject = value == null ? undefined : compileValue(value, location.at('value'));
  const query = jmesPath
    ? compileQueryField(jmesPath, location.at('jmesPath'), subject ? 'data' : 'variables')
    : undefined;
  const otherwise = fallback == null ? undefined : compileValue(fallback, location.at('default'));
  return (context) => {
    const data = subject?.(context);
    const run = query?.(context);
    let result = data ?? null;
    try {
      if (run) result = run(data === undefined ? context : data, context.scope);
    } catch (error) {
      if (!otherwise || !(error instanceof EvaluationError) || error instanceof LimitError) throw error;
      result = null;
    }
    result ??= otherwise?.(context) ?? null;
    if (result === null) throw new EvaluationError('it evaluated to nil');
    return checkSize(result);
  };
}

function compileConfigMap(source: Source<'configMap'>, location: SourceLocation): Render {
  const nameOf = compileString(source.name, location.at('name'));
  const namespaceOf = compileString(source.namespace ?? '', location.at('namespace'));
  location.reads.lookUp({
    verb: 'get',
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: fixed(source.namespace),
    name: fixed(source.name),
  });
  return (context) => {
    const { client } = context.scope;
    const [name, namespace] = [nameOf(context), namespaceOf(context) || client.confinedTo || 'default'];
    const found = client.getResource({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name });
    if (!found) {
      const message = `failed to get configmap ${namespace}/${name} : configmaps "${name}" not found`;
      throw context.scope.ports.isPartial ? new NotGivenError(message) : new EvaluationError(message);
    }
    return { data: found['data'] ?? null, metadata: found.metadata ?? {} };
  };
}

function compileApiCall(source: Source<'apiCall'>, location: SourceLocation): Render {
  if (source.service && source.urlPath) location.error('a URLPath cannot be used for service API calls');
  const method = source.method ?? 'GET';
  const fields = (source.data ?? []).map(({ key, value }, index) => ({
    key: compileString(key, location.at('data', index, 'key')),
    value: compileValue(value, location.at('data', index, 'value')),
  }));
  const send = source.service
    ? compileServiceCall(source.service, method, location.at('service'))
    : compilePathCall(source.urlPath ?? '', method, location.at('urlPath'));
  const project = compileProjection(source.jmesPath, location);
  return (context) => {
    const body = Object.fromEntries(fields.map(({ key, value }) => [key(context), value(context)]));
    const call = send(context, method === 'POST' ? body : undefined);
    let reply: Json;
    try {
      reply = call();
    } catch (error) {
      if (source.default == null || !(error instanceof EvaluationError)) throw error;
      return source.default;
    }
    return project(reply, context);
  };
}

/** Fills in a call's variables and gives the call, since `default` stands in for a failed call and nothing else. */
type Send = (context: Context, body: Json | undefined) => () => Json;

function compilePathCall(urlPath: string, method: 'GET' | 'POST', location: SourceLocation): Send {
  const pathOf = compileString(urlPath, location);
  const isAsStated = notePathCall(method, urlPath, location);
  return (context, body) => {
    const path = pathOf(context);
    const { client } = context.scope;
    return () => {
      // The author of a namespaced policy is asked only for the rights that its text states.
      if (client.confinedTo !== undefined && !isAsStated(path)) {
        throw new EvaluationError(
          `a namespaced policy's variables may not lead ${urlPath} to another kind of resource`,
        );
      }
      return client.apiCall({ method, path, body });
    };
  };
}

function compileServiceCall(
  service: NonNullable<Source<'apiCall'>['service']>,
  method: 'GET' | 'POST',
  location: SourceLocation,
): Send {
  location.reads.services.add('http');
  const urlOf = compileString(service.url, location.at('url'));
  const bundleOf = compileString(service.caBundle ?? '', location.at('caBundle'));
  const headerValues = (service.headers ?? []).map(
    ({ key, value }, index) => [key, compileString(value, location.at('headers', index, 'value'))] as const,
  );
  return (context, body) => {
    const headers = Object.fromEntries(headerValues.map(([key, value]) => [key, value(context)]));
    const call = { method, url: urlOf(context), caBundle: bundleOf(context) || undefined, headers, body };
    return () => {
      const { client, lookups } = context.scope;
      const { exposure } = lookups;
      const { status, body: answer } = client.http(call);
      if (status >= 200 && status < 300) return answer;
      // The rule never sees the body of a failed call, so its error can be shown.
      lookups.exposure = exposure;
      throw new EvaluationError(`HTTP ${status}`);
    };
  };
}

function compileGlobalReference(source: Source<'globalReference'>, location: SourceLocation): Render {
  location.reads.services.add('globalContext');
  const nameOf = compileString(source.name, location.at('name'));
  const project = compileProjection(source.jmesPath, location);
  return (context) => {
    const [name = '', projection] = nameOf(context).split('.');
    return project(context.scope.client.globalContext(name, projection), context);
  };
}

function compileImageRegistry(source: Source<'imageRegistry'>, location: SourceLocation): Render {
  location.reads.services.add('registry');
  const referenceOf = compileString(source.reference, location.at('reference'));
  const project = compileProjection(source.jmesPath, location);
  const credentials = source.imageRegistryCredentials;
  noteSecrets(credentials?.secrets, location);
  return (context) =>
    project(context.scope.client.imageData({ reference: referenceOf(context), credentials }), context);
}

function compileProjection(
  jmesPath: string | undefined,
  location: SourceLocation,
): (data: Json, context: Context) => Json {
  if (!jmesPath) return (data) => data;
  const query = compileQueryField(jmesPath, location.at('jmesPath'), 'data');
  return (data, context) => query(context)(data, context.scope);
}
