import { expect, test } from 'vitest';
import { formatPath, formatSelector } from '../../src/cluster/paths.ts';

const maps = { group: '', version: 'v1', resource: 'configmaps', namespace: 'a' };

test('a name stays within its segment', () => {
  expect(formatPath({ ...maps, name: 'x?watch=1#' })).toBe('/api/v1/namespaces/a/configmaps/x%3Fwatch%3D1%23');
  for (const name of ['', '..', '../../b/secrets/s', '%2e%2e']) {
    expect(() => formatPath({ ...maps, name })).toThrow('cannot be the name');
  }
});

test('a label value cannot add to a selector', () => {
  const matchExpressions = [
    { key: 'b', operator: 'NotIn', values: ['x', 'y'] },
    { key: 'c', operator: 'DoesNotExist' },
  ];
  expect(formatSelector({ matchLabels: { a: '1' }, matchExpressions })).toBe('a=1,b notin (x,y),!c');
  expect(() => formatSelector({ matchLabels: { a: '1,b' } })).toThrow('"1,b"');
});
