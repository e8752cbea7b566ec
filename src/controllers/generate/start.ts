import type { Session } from '../../cluster/session.ts';
import type { Host } from '../framework/host.ts';
import { startPending } from '../framework/pending/start.ts';
import { passOverRules } from '../framework/rule-passes.ts';
import { checkGenerate } from './checks.ts';
import { Ledger } from './ledger.ts';
import { reconcileRule } from './rule-pass.ts';
import { Synchronizer } from './synchronizer.ts';

const LEDGER = 'ledger';

export async function startGenerate(host: Host): Promise<void> {
  const terms = new WeakMap<AbortSignal, Promise<Synchronizer>>();
  const synchronizerOf = (session: Session): Promise<Synchronizer> => {
    let loading = terms.get(session.signal);
    if (!loading) {
      loading = Ledger.load(session.api, host.namespace, `${host.name}-generate`).then(
        (ledger) => new Synchronizer(host, session, ledger),
      );
      loading.catch(() => terms.delete(session.signal));
      terms.set(session.signal, loading);
    }
    return loading;
  };

  host.checkPolicies((candidate) => checkGenerate(host, candidate));

  await startPending(host, {
    name: 'generate',
    phase: 'generate',
    lead: (session) => async (task) => (await synchronizerOf(session)).perform(task),
  });

  passOverRules(host, {
    phase: 'generate',
    source: 'generate',
    lead: (session, queue) => {
      queue.add(LEDGER);
      return async (key) => {
        const sync = await synchronizerOf(session);
        if (key !== LEDGER) return reconcileRule(host, session, sync, key);
        // A policy may have been deleted while there was no leader.
        for (const rule of sync.ledger.entries.keys()) queue.add(rule);
      };
    },
  });
}
