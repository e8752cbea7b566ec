import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../src/offline/input/input-error.ts';
import { Inventory } from '../../src/offline/lookups/inventory.ts';
import { readManifests } from '../../src/offline/input/manifests.ts';
import { offlinePorts } from '../../src/offline/lookups/ports.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { fuzzOptions } from './options.ts';

const soup = (pieces, glue) => fc.array(fc.constantFrom(...pieces)).map((parts) => parts.join(glue));

function expectResultOr(error, act) {
  try {
    act();
  } catch (thrown) {
    expect(thrown).toBeInstanceOf(error);
  }
}

test('any text gives manifests or an InputError', () => {
  const lines = [
    '---',
    'apiVersion: v1',
    'kind: Pod',
    'kind: List',
    'kind: [1]',
    'metadata: 3',
    'metadata:',
    'items:',
    '- kind: Pod',
    '- 1',
    '  name: 1',
    '{',
    '"',
    '|',
  ];
  fc.assert(
    fc.property(soup(lines, '\n'), fc.boolean(), (text, inFolder) =>
      expectResultOr(InputError, () => readManifests([{ file: 'f', text, inFolder }])),
    ),
    fuzzOptions,
  );
});

test('any API path gives an answer or an EvaluationError', () => {
  const ports = offlinePorts(new Inventory([]));
  const pieces = ['/', 'a', '%', '?labelSelector=', '?fieldSelector=', ',', '(', ')', ' in ', '!', '=', '\\'];
  fc.assert(
    fc.property(soup(pieces, ''), (rest) =>
      expectResultOr(EvaluationError, () => ports.apiCall({ method: 'GET', path: `/api/v1/pods${rest}` })),
    ),
    fuzzOptions,
  );
});
