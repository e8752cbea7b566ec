import { expect, test } from 'vitest';
import { shownValue } from '../../src/offline/results/secrets.ts';

test.each([
  ['type', 'value'],
  ['metadata.labels.team', 'value'],
  ['metadata.annotations.note', '(hidden)'],
  ['data.labels', '(hidden)'],
  ['stringData.type', '(hidden)'],
])('of a Secret, %s is shown as %s', (path, shown) => {
  expect(shownValue({ kind: 'Secret' }, path.split('.'), 'value')).toBe(shown);
});
