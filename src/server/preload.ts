import { loadInTurns } from '../pacing/libraries.ts';
import type { Policy } from '../runtime/rule.ts';

/**
 * Loads the libraries that these policies will call. They are left out of a server that needs none, and to load one
 * takes long, so the first review that used it would otherwise hold up the rest.
 */
export async function preloadFor(policies: readonly Policy[]): Promise<void> {
  const rules = policies.flatMap((policy) => policy.rules);
  const verifies = rules.some(({ phase }) => phase === 'verifyImages');
  const readsImages = verifies || rules.some(({ reads }) => reads.services.has('registry'));
  if (readsImages || rules.some(({ reads }) => reads.services.has('http'))) await import('../cluster/outbound.ts');
  if (readsImages) await import('../images/ports.ts');
  if (verifies) await loadInTurns('@sigstore/verify').then(() => import('../images/verifier.ts'));
}
