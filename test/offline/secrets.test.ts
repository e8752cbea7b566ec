import { expect, test } from 'vitest';
import { compile, noPorts } from '../../src/index.ts';
import { judge } from '../../src/offline/judge.ts';
import { shownValue } from '../../src/offline/results/secrets.ts';
import { pod, policy } from '../classic/harness.ts';

test.each([
  ['type', 'value'],
  ['metadata.labels.team', 'value'],
  ['metadata.annotations.note', '(hidden)'],
  ['data.labels', '(hidden)'],
  ['stringData.type', '(hidden)'],
])('of a Secret, %s is shown as %s', (path, shown) => {
  expect(shownValue({ kind: 'Secret' }, path.split('.'), 'value')).toBe(shown);
});

const login = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login', namespace: 'shop' },
  data: { id: 'canary' },
};
const HIDDEN = expect.stringMatching(/^\(hidden \d+\)$/);

async function outcomeOf(rule) {
  const context = [{ name: 'found', apiCall: { urlPath: '/api/v1/namespaces/shop/secrets/login' } }];
  const set = compile([{ value: policy({ context, ...rule }) }]);
  const ports = { ...noPorts, apiCall: async () => login, getResource: async () => login };
  const { results } = await judge({ set, ports }, { resource: pod() });
  expect(JSON.stringify(results[0].outcome)).not.toContain('canary');
  return results[0].outcome;
}

test.each([{ data: { data: { '{{ found.data.id }}': 'a' } } }, { clone: { namespace: 'shop', name: 'login' } }])(
  'a generated name is shown only if it cannot come from Secret data: %j',
  async (content) => {
    const addressOf = async (name, namespace) => {
      const { generated } = await outcomeOf({
        generate: { apiVersion: 'v1', kind: 'Secret', name, namespace, ...content },
      });
      const { kind, metadata } = generated[0].resource;
      return [kind, metadata.name, metadata.namespace];
    };
    expect(await addressOf('db-{{ found.data.id }}', '{{ found.data.id }}')).toEqual(['Secret', HIDDEN, HIDDEN]);
    expect(await addressOf('copy', '{{ request.object.metadata.name }}')).toEqual([
      'Secret',
      'copy',
      pod().metadata.name,
    ]);
  },
);

test('the same holds for a key that a mutation adds', async () => {
  const added = ['{{ found.data.id }}', 'example.com~1team'].map((key) => ({
    op: 'add',
    path: `/spec/nodeSelector/${key}`,
    value: 'a',
  }));
  const { patched } = await outcomeOf({ mutate: { patchesJson6902: JSON.stringify(added) } });
  expect(Object.keys(patched.spec.nodeSelector)).toEqual([HIDDEN, 'example.com/team']);
});
