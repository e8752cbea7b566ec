import { compile, evaluate, noPorts } from '../../src/index.ts';
import { parseYaml } from '../../src/values/yaml.ts';

export const yaml = parseYaml;

export const PODS = { any: [{ resources: { kinds: ['Pod'] } }] };

export function policy(rule, spec = {}, metadata = {}) {
  return {
    apiVersion: 'kyverno.io/v1',
    kind: metadata.namespace ? 'Policy' : 'ClusterPolicy',
    metadata: { name: 'sample', ...metadata },
    spec: { rules: [rule].flat().map((each) => ({ name: 'check', match: PODS, ...each })), ...spec },
  };
}

export function pod(spec = {}, metadata = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web', namespace: 'shop', ...metadata },
    spec: { containers: [{ name: 'app', image: 'nginx:1.27' }], ...spec },
  };
}

export function admissionOf(object, rest = {}) {
  const [version, group = ''] = object.apiVersion.split('/').reverse();
  return {
    uid: '1',
    kind: { group, version, kind: object.kind },
    resource: { group, version, resource: `${object.kind.toLowerCase()}s` },
    name: object.metadata.name,
    namespace: object.metadata.namespace,
    operation: 'CREATE',
    userInfo: { username: 'dev' },
    object,
    ...rest,
  };
}

export function compiled(documents, options) {
  const set = compile(
    [documents].flat().map((value) => ({ value })),
    options,
  );
  const errors = set.diagnostics.filter(({ severity, code }) => severity === 'error' && code !== 'refused-in-cluster');
  if (errors.length > 0) throw new Error(errors.map(({ message }) => message).join('\n'));
  return set;
}

export function run(documents, object, { admission, ports, request, options } = {}) {
  const whole = { admission: admissionOf(object, admission), ...request };
  return evaluate(compiled(documents, options), whole, { ...noPorts, ...ports });
}

export const outcomes = (evaluation) => evaluation.results.map(({ outcome }) => outcome);

export const statuses = (evaluation) => outcomes(evaluation).map(({ status }) => status);

/** A rule that fails with its message, which shows what the variables in it came to. */
export const saying = (message, rest = {}) => ({ validate: { message, deny: {} }, ...rest });
