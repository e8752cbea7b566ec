import { expect, test } from 'vitest';
import { isHeld, withApproval } from '../../src/rules/hold.ts';
import { conditions, configMap, load, on, policy, run } from '../cel-kinds/harness.ts';

const metadata = { name: 'p', namespace: 'shop' };
const classic = (rule, kind = 'ConfigMap') => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'Policy',
  metadata,
  spec: { background: false, rules: [{ name: 'r', match: { any: [{ resources: { kinds: [kind] } }] }, ...rule }] },
});
const validating = (expression, spec?) =>
  policy('NamespacedValidatingPolicy', { validations: [{ expression }], ...spec });
const secret = { ...configMap(), kind: 'Secret', data: { a: 'YQ==' } };
const quota = { apiVersion: 'v1', kind: 'ResourceQuota', metadata };
const labelling = { mutate: { patchStrategicMerge: { metadata: { labels: { a: 'b' } } } } };
const context = [{ name: 'other', configMap: { name: 'private', namespace: 'shop' } }];
const unless = (key) => ({ all: [{ key, operator: 'Equals', value: 'never' }] });

test.each([
  ['looks a resource up', classic({ context, validate: { message: '{{ other.data.a }}', deny: {} } })],
  ['would skip by a lookup', classic({ context, preconditions: unless('{{ other.data.a }}'), validate: { deny: {} } })],
  ['looks one up in CEL', validating("resource.Get('v1', 'configmaps', 'private').data.a == '1'")],
  ['reads Secret data', validating("object.data.a == 'YQ=='", { matchConstraints: on('secrets') }), secret],
  ['mutates a quota', classic(labelling, 'ResourceQuota'), quota],
  ['mutates any kind', classic(labelling, '*')],
  [
    'mutates a target',
    classic({
      mutate: {
        ...labelling.mutate,
        targets: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'private', namespace: 'shop' }],
      },
    }),
  ],
  [
    'generates',
    classic({ generate: { apiVersion: 'v1', kind: 'LimitRange', name: 'a', namespace: 'shop', data: { spec: {} } } }),
  ],
  ['deletes', policy('NamespacedDeletingPolicy', { schedule: '0 0 * * *' })],
])('a rule that %s does nothing until its policy is approved', async (_, written, object = configMap()) => {
  const phases = ['mutate', 'validate', 'generate', 'mutateExisting', 'cleanup'];
  const existing = [configMap('private', { a: '1' })];
  const held = withApproval(written, false);
  const ports = { getResource: ({ kind }) => expect(kind).toBe('Namespace') };
  const { outcomes, patched } = await run(held, object, { phases, ports });
  expect(outcomes).toMatchObject([
    { status: 'error', message: expect.stringMatching(object === secret ? 'withheld' : 'approval') },
  ]);
  expect(patched).toEqual(object);
  const approved = await run(withApproval(held, true), object, { phases, existing });
  expect(approved.statuses).toEqual([expect.not.stringMatching('error')]);
});

test('a rule that only judges the resource in hand needs no approval, also beside one that does', async () => {
  const plain = withApproval(validating("object.metadata.name == 'other'"), false);
  expect(load(plain).policies.map(isHeld)).toEqual([false]);
  expect((await run(plain, configMap())).statuses).toEqual(['fail']);
  const mixed = classic(labelling, '*');
  mixed.spec.rules.push({ ...classic({ validate: { deny: {} } }).spec.rules[0], name: 'plain' });
  expect((await run(withApproval(mixed, false), configMap())).statuses).toEqual(['error', 'fail']);
});

test('a rule that only mutates an ordinary resource goes on, so that an upgrade denies no write for it', async () => {
  const { statuses, patched } = await run(withApproval(classic(labelling), false), configMap());
  expect([statuses, patched.metadata.labels.a]).toEqual([['pass'], 'b']);
});

test('a held rule still leaves alone what its own conditions do', async () => {
  const byCel = policy('NamespacedMutatingPolicy', {
    matchConstraints: on('resourcequotas'),
    matchConditions: conditions('false'),
    mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: '[]' } }],
  });
  for (const written of [classic({ ...labelling, preconditions: unless('{{ request.name }}') }, '*'), byCel]) {
    const held = withApproval(written, false);
    expect(load(held).policies.map(isHeld)).toEqual([true]);
    expect((await run(held, quota)).statuses).not.toContain('error');
  }
});
