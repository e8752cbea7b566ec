import { Handle, type Library, toJson, type Value } from '../../../cel/index.ts';
import type { ApiResource } from '../../../kube/discovery.ts';
import { formatApiVersion, parseApiVersion } from '../../../kube/resource.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { explained } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { inBothSpellings, toTextMap } from './calls.ts';

const CONTEXT = 'resource.Context';
const GVR = 'schema.GroupVersionResource';
const LABELS = 'map(string, string)';
const OBJECT = 'map(string, dyn)';

interface Collection {
  readonly apiVersion: string;
  /** The plural name, and after a slash any subresource. */
  readonly resource: string;
  readonly namespace: string;
}

type Gvr = Handle<Omit<Collection, 'namespace'>>;

type Action = (run: PolicyActivation, collection: Collection, last: never) => Value;

function find({ host }: PolicyActivation, apiVersion: string, resource: string): ApiResource | undefined {
  return host.scope.ports.discovery().findResource({ ...parseApiVersion(apiVersion), resource });
}

function get(run: PolicyActivation, { apiVersion, resource, namespace }: Collection, name: string): Value {
  return explained('failed to get resource', () => {
    if (name === '') throw new EvaluationError('name is required');
    const [plural = '', subresource] = resource.split('/');
    const kind = find(run, apiVersion, plural)?.kind;
    const found =
      kind &&
      run.host.scope.client.getResource({ apiVersion, kind, namespace: namespace || undefined, name, subresource });
    if (!found) return null;
    run.host.generation?.fetched.add(found);
    return found;
  });
}

function list(run: PolicyActivation, { apiVersion, resource, namespace }: Collection, labels?: Value): Value {
  return explained('failed to list resource', () => {
    const kind = find(run, apiVersion, resource)?.kind;
    if (!kind) throw new EvaluationError(`${apiVersion} has no resource named ${resource}`);
    const selector = labels === undefined ? undefined : { matchLabels: toTextMap(labels, 'labels') };
    const items = run.host.scope.client.listResources({
      apiVersion,
      kind,
      namespace: namespace || undefined,
      selector,
    });
    const { generation } = run.host;
    if (generation) for (const item of items) generation.fetched.add(item);
    return { apiVersion, kind: `${kind}List`, metadata: {}, items };
  });
}

function post({ host }: PolicyActivation, { apiVersion, resource, namespace }: Collection, body: Value): Value {
  return explained('failed to create resource', () => {
    const { group, version } = parseApiVersion(apiVersion);
    const steps = [
      ...(group ? ['apis', group] : ['api']),
      version,
      ...(namespace ? ['namespaces', namespace] : []),
      ...resource.split('/'),
    ];
    // These often come from the resource under review, and must not lead to another endpoint.
    const odd = steps.find((step) => !/^[a-z\d][a-z\d.-]*$/i.test(step));
    if (odd !== undefined) throw new EvaluationError(`"${odd}" is not a valid part of an API path`);
    return host.scope.client.apiCall({ method: 'POST', path: `/${steps.join('/')}`, body: toJson(body) });
  });
}

function toGvr({ host }: PolicyActivation, _self: Value, apiVersion: string, kind: string): Gvr {
  const row = host.scope.ports.discovery().findKind({ ...parseApiVersion(apiVersion), kind });
  if (!row) throw new EvaluationError(`failed to map kind to resource: ${apiVersion} has no kind named ${kind}`);
  return new Handle(GVR, { apiVersion: formatApiVersion(row), resource: row.resource });
}

/** Each function takes the collection as two strings or as one GVR, then perhaps a namespace, then `last`. */
function overloads(name: string, last: string, action: Action, takesNamespace: boolean): Library['hostFunctions'] {
  const act = (run: PolicyActivation, named: Gvr['value'], rest: Value[]): Value => {
    const namespace = takesNamespace ? (rest.shift() as string) : (run.host.scope.policy.namespace ?? '');
    return action(run, { ...named, namespace }, rest[0] as never);
  };
  const tail = `${takesNamespace ? ', string' : ''}${last && `, ${last}`}): ${OBJECT}`;
  return inBothSpellings(CONTEXT, {
    [`${name}(string, string${tail}`]: (
      run: PolicyActivation,
      _self: Value,
      apiVersion: string,
      resource: string,
      ...rest: Value[]
    ) => act(run, { apiVersion, resource }, rest),
    [`${name}(${GVR}${tail}`]: (run: PolicyActivation, _self: Value, gvr: Gvr, ...rest: Value[]) =>
      act(run, gvr.value, rest),
  });
}

function resourceLibrary(takesNamespace: boolean): Library {
  return {
    constants: { resource: new Handle(CONTEXT, undefined) },
    get hostFunctions() {
      return {
        ...overloads('Get', 'string', get, takesNamespace),
        ...overloads('List', '', list, takesNamespace),
        ...overloads('List', LABELS, list, takesNamespace),
        ...overloads('Post', OBJECT, post, takesNamespace),
        ...overloads('Post', OBJECT, post, false),
        ...inBothSpellings(CONTEXT, { [`ToGVR(string, string): ${GVR}`]: toGvr }),
      };
    },
  };
}

export const clusterResourceLibrary = resourceLibrary(true);

export const namespacedResourceLibrary = resourceLibrary(false);
