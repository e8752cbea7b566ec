import { Gauge, type Registry } from 'prom-client';
import type { PolicyStore } from './store.ts';

/** Operators alert on this, since a policy that no webhook judged, or that an upgrade refuses, may be broken. */
export function measureInvalid(store: PolicyStore, registry: Registry): void {
  const gauge = new Gauge({
    name: 'thyra_policy_invalid',
    help: 'Stored policies and exceptions that do not compile, and whether this replica enforces an earlier version.',
    labelNames: ['policy_kind', 'policy_namespace', 'policy_name', 'earlier_enforced'],
    registers: [registry],
    collect() {
      const loaded = new Map(store.set.value.policies.map(({ document }) => [document.value.metadata?.uid, document]));
      gauge.reset();
      for (const { document } of store.stored.values()) {
        if (!store.faultOf(document)) continue;
        const { namespace = '', name = '', uid } = document.value.metadata ?? {};
        gauge
          .labels(document.value.kind ?? '', namespace, name, String((loaded.get(uid) ?? document) !== document))
          .set(1);
      }
    },
  });
}
