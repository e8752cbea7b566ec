import { expect, test } from 'vitest';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { planWebhooks } from '../../src/controllers/webhooks/plan.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { compileSelector } from '../../src/kube/selector.ts';
import { compiled, policy, saying } from '../classic/harness.ts';

test('the API server keeps its own namespace, kube-system and Leases from a policy on everything', () => {
  const everything = policy(saying('no', { match: { any: [{ resources: { kinds: ['*'] } }] } }), { background: false });
  const [{ fields }] = planWebhooks('validate', compiled(everything).policies, {
    name: 'thyra',
    timeoutSeconds: 10,
    settings: parseSettings({}, 'engine'),
    discovery: builtinDiscovery(),
    unfiltered: new WeakSet(),
    mayShare: true,
  });
  const selects = compileSelector(fields.namespaceSelector);
  const sent = ['engine', 'kube-system', 'shop'].filter((name) => selects({ 'kubernetes.io/metadata.name': name }));
  expect(sent).toEqual(['shop']);
  expect(fields.matchConditions.map(({ expression }) => expression)).toContain(
    '!(request.resource.group in ["coordination.k8s.io"] && request.resource.resource in ["leases"])',
  );
});
