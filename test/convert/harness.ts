import { convertPolicy } from '../../src/convert/convert.ts';
import { compile } from '../../src/engine/compile.ts';
import { evaluate } from '../../src/engine/evaluate.ts';
import { admissionFor } from '../../src/offline/request.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';

export const classic = (rule, spec = {}, kinds = ['Pod']) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name: 'example' },
  spec: {
    background: false,
    ...spec,
    rules: [rule].flat().map((each) => ({ name: 'check', match: { any: [{ resources: { kinds } }] }, ...each })),
  },
});

export const pod = (spec = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace: 'shop', ...metadata },
  spec: { containers: [{ name: 'app', image: 'nginx:1' }], ...spec },
});

export const deployment = (spec) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace: 'shop' },
  spec: { template: { spec: pod(spec).spec } },
});

/** The converted resources. A refusal fails the test with its reason. */
export function convert(policy, options = {}) {
  const { resources, diagnostics } = convertPolicy(
    { value: policy },
    { ...options, exceptions: options.exceptions?.map((value) => ({ value })) },
  );
  if (resources.length === 0) throw new Error(diagnostics[0].message);
  return resources;
}

export function engineOf(documents) {
  const set = compile(documents.map((value) => ({ value })));
  const run = (resource, request = {}, ports = {}) =>
    evaluate(
      set,
      { admission: { ...admissionFor(resource, noPorts.discovery(), request), ...request } },
      { ...noPorts, ...ports },
    );
  const verdict = (...args) => {
    const statuses = run(...args).results.map(({ outcome }) => outcome.status);
    return ['error', 'fail'].find((status) => statuses.includes(status)) ?? 'ok';
  };
  return { run, verdict };
}
