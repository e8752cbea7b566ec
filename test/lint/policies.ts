import { parseYaml } from '../../src/values/yaml.ts';

export function classic(rules, name = 'p') {
  const match = { any: [{ resources: { kinds: ['Pod'] } }] };
  const spec = {
    background: false,
    rules: [parseYaml(rules)].flat().map((rule, index) => ({ name: `r${index}`, match, ...rule })),
  };
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec };
}

export function cel(kind, spec, rule = {}) {
  const pods = { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE', 'UPDATE'] };
  const matchConstraints = { resourceRules: [{ ...pods, ...rule }] };
  return { apiVersion: 'policies.kyverno.io/v1', kind, metadata: { name: 'p' }, spec: { matchConstraints, ...spec } };
}
