import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { parseKindSelector } from '../../src/kube/kind-selector.ts';
import { confineApiCall } from '../../src/runtime/confinement.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { formatPointer, parsePointer } from '../../src/values/json/pointer.ts';
import { fuzzOptions } from './options.ts';

const check = (...args) => fc.assert(fc.property(...args), fuzzOptions);
const madeOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });

test('a path survives being written as a pointer', () => {
  check(fc.array(madeOf(...'~/01a')), (path) => {
    expect(parsePointer(formatPointer(path))).toEqual(path);
  });
});

test('a kind is found in each spelling of its selector', () => {
  const spelling = fc.tuple(
    fc.constantFrom('', 'v1/', 'v2beta1/', 'apps/v1/', 'a.b.io/*/'),
    fc.stringMatching(/^[A-Z][A-Za-z\d*]{0,5}$/),
    fc.constantFrom('', '/status', '.scale', '/*'),
  );
  check(spelling, ([before, kind, after]) => {
    expect(parseKindSelector(before + kind + after)).toMatchObject({ kind, subresource: after.slice(1) });
  });
});

test('any setting is taken, or refused by its name', () => {
  const keys = Object.keys(parseSettings({}, 'thyra').written);
  const text = madeOf(...'[]{},:*/ !', 'Pod', 'true', 'null', '"namespaceSelector":', '"matchLabels":', '"a"');
  check(fc.constantFrom(...keys), fc.oneof(text, fc.json()), (key, value) => {
    let settings;
    try {
      settings = parseSettings({ [key]: value }, 'thyra');
    } catch (error) {
      return void expect(error.message).toMatch(new RegExp(`^${key}: (?!.*(?:Cannot read|is not a function))`));
    }
    expect(settings.filtersResource({ group: '', version: 'v1', kind: 'Pod' }, '', 'shop', 'a')).toBeTypeOf('boolean');
  });
});

test('an API path that a namespaced policy may call stays in its namespace, however it is decoded', () => {
  const rest = madeOf('/', '/', '..', '.', '%2e', '%2F', '%25', '\\', '\t', '?', '#', 'bank', 'secrets');
  check(rest, (written) => {
    let path;
    try {
      ({ path } = confineApiCall({ method: 'GET', path: `/api/v1/namespaces/shop${written}` }, 'shop'));
    } catch (error) {
      return void expect(error).toBeInstanceOf(EvaluationError);
    }
    const steps = decodeURIComponent(path.split('?')[0]).split(/[/\\]/);
    expect(steps.slice(0, 5)).toEqual(['', 'api', 'v1', 'namespaces', 'shop']);
    expect(steps).not.toContain('..');
  });
});
