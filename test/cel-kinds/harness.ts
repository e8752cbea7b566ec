import { compile } from '../../src/engine/compile.ts';
import { evaluate } from '../../src/engine/evaluate.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { kindOf } from '../../src/kube/resource.ts';
import { compileSelector } from '../../src/kube/selector.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';

export function on(resources, apiGroup = '', operations = ['CREATE', 'UPDATE']) {
  return { resourceRules: [{ apiGroups: [apiGroup], apiVersions: ['v1'], resources: [resources], operations }] };
}

/** A policy named `p` on ConfigMaps. A Namespaced one lives in `shop`. */
export function policy(kind, spec) {
  const apiVersion = kind.includes('Admission') ? 'admissionregistration.k8s.io/v1' : 'policies.kyverno.io/v1';
  const metadata = { name: 'p', ...(kind.startsWith('Namespaced') && { namespace: 'shop' }) };
  return { apiVersion, kind, metadata, spec: { matchConstraints: on('configmaps'), ...spec } };
}

export function exception(kind, spec, metadata = {}) {
  return {
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'PolicyException',
    metadata: { name: 'e', namespace: 'ops', ...metadata },
    spec: { policyRefs: [{ kind, name: 'p' }], ...spec },
  };
}

export function binding(kind, spec, name = 'b') {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  return { apiVersion, kind: `${kind}Binding`, metadata: { name }, spec: { policyName: 'p', ...spec } };
}

export function conditions(...expressions) {
  return expressions.map((expression, index) => ({ name: `c${index}`, expression }));
}

export function configMap(name = 'settings', data = {}, metadata = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'shop', ...metadata }, data };
}

export function namespace(name, labels = {}) {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } };
}

export function pod(spec = { containers: [{ name: 'app', image: 'app:1' }] }) {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', namespace: 'shop' }, spec };
}

export function deployment(podSpec = pod().spec) {
  const spec = { template: { metadata: { labels: { app: 'web' } }, spec: podSpec } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web', namespace: 'shop' }, spec };
}

export function load(values, options = {}) {
  return compile(
    [values].flat().map((value) => ({ value: JSON.parse(JSON.stringify(value)) })),
    options,
  );
}

/** Lookups answer later, as they do in a cluster, so that every test also suspends and resumes its policy. */
function portsOver(existing) {
  const within = ({ kind, namespace: wanted }) =>
    existing.filter((each) => each.kind === kind && (!wanted || each.metadata.namespace === wanted));
  return {
    ...noPorts,
    now: () => Date.parse('2030-01-01T00:00:00Z'),
    discovery: builtinDiscovery,
    getResource: async (ref) => within(ref).find(({ metadata }) => metadata.name === ref.name),
    listResources: async (query) =>
      within(query).filter((each) => compileSelector(query.selector)(each.metadata.labels)),
  };
}

export async function run(values, object, { existing = [], ports = {}, admission = {}, trace, ...request } = {}) {
  const set = load(values, { trace });
  const errors = set.diagnostics.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new Error(errors.map(({ message }) => message).join('\n'));
  const kind = kindOf(object);
  const plural = builtinDiscovery().findKind(kind)?.resource ?? `${kind.kind.toLowerCase()}s`;
  const { name, namespace: within } = object.metadata ?? {};
  const resource = { group: kind.group, version: kind.version, resource: plural };
  const userInfo = { username: 'ada' };
  const review = { uid: '1', kind, resource, name, namespace: within, operation: 'CREATE', userInfo, object };
  const evaluation = await evaluate(
    set,
    { admission: { ...review, ...admission }, ...request },
    { ...portsOver(existing), ...ports },
  );
  const outcomes = evaluation.results.map(({ outcome }) => outcome);
  return { ...evaluation, outcomes, outcome: outcomes[0], statuses: outcomes.map(({ status }) => status) };
}

export function runOnPayload(values, value, mode = 'JSON') {
  return run(values, {}, { payload: { mode, value } });
}
