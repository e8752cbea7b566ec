import { expect, test } from 'vitest';
import { byKey, failing, judge, keyPair, portsWith, signedBy, signImage } from '../images/harness.ts';
import { startRegistry } from '../images/registry.ts';

test('what is verified of one digest holds for no other, by the cache or by a copied signature', async () => {
  const [registry, key, ports] = [await startRegistry(), keyPair(), portsWith()];
  const entry = signedBy(byKey(key));
  const signed = registry.image();
  signImage(registry, signed, key);
  expect((await judge(entry, signed, ports)).status).toBe('pass');

  const moved = registry.image('app', { version: 2 });
  expect(await judge(entry, moved, ports)).toMatchObject(failing('no signatures found'));
  signImage(registry, signed, key, { into: moved });
  expect(await judge(entry, moved, ports)).toMatchObject(failing('it is for another image'));
});
