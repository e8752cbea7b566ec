import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromFragment, toFragment } from '../../playground/page/link.ts';
import { fuzzOptions } from './options.ts';

test('any text survives a link, and a damaged link gives a state or nothing', () => {
  const text = fc.string({ unit: 'binary' });
  const inputs = fc.record({
    policy: text,
    resource: text,
    old: text,
    user: text,
    operation: fc.constantFrom('CREATE', 'UPDATE', 'DELETE'),
  });
  const property = fc.property(inputs, fc.nat(), fc.base64String(), (input, at, noise) => {
    const fragment = toFragment(input);
    expect(fromFragment(fragment)).toEqual(input);
    const damaged = fromFragment(fragment.slice(0, at % fragment.length) + noise);
    expect(typeof (damaged?.policy ?? '')).toBe('string');
  });
  fc.assert(property, fuzzOptions);
});
