import { expect, test, vi } from 'vitest';
import { preloadFor } from '../../src/server/preload.ts';
import { compiled, policy, saying } from '../classic/harness.ts';

const loaded = vi.hoisted(() => []);
vi.mock('../../src/cluster/outbound.ts', () => ({ at: loaded.push('http') }));
vi.mock('../../src/images/ports.ts', () => ({ at: loaded.push('registries') }));
vi.mock('../../src/images/verifier.ts', () => ({ at: loaded.push('signatures') }));

test('a library is loaded with the first policy that will call it, and no sooner', async () => {
  const lookingUp = (source) => saying('{{ found }}', { context: [{ name: 'found', ...source }] });
  for (const [rule, wanted] of [
    [saying('no'), []],
    [lookingUp({ apiCall: { service: { url: 'https://service.example' } } }), ['http']],
    [lookingUp({ imageRegistry: { reference: 'app' } }), ['http', 'registries']],
    [{ verifyImages: [{ imageReferences: ['*'] }] }, ['http', 'registries', 'signatures']],
  ]) {
    await preloadFor(compiled(policy(rule)).policies);
    expect(loaded).toEqual(wanted);
  }
});
