// The generate controller creates resources for triggers. For example, a rule can give each new Namespace a
// NetworkPolicy and, with `synchronize`, put it back whenever someone edits or deletes it.
//
// A trigger's request is recorded and confirmed in framework/pending, which hands its task to `Synchronizer.perform`.
// `Generator` then runs the rule and writes. `RuleReconciler` covers the triggers that are already stored.
import type { Session } from '../../cluster/session.ts';
import type { Host } from '../framework/host.ts';
import { startPending } from '../framework/pending/start.ts';
import { reconcileRules } from '../framework/reconcile-rules.ts';
import { checkRights } from '../framework/rights.ts';
import { checkUpdate } from './checks.ts';
import { RuleReconciler } from './reconcile-rule.ts';
import { GenerateState } from './state.ts';
import { Synchronizer } from './synchronizer.ts';

/** The queue's key for the rules in the stored state. */
const STORED_RULES = 'stored rules';

export async function startGenerate(host: Host): Promise<void> {
  const terms = new WeakMap<AbortSignal, Promise<Synchronizer>>();
  const synchronizerOf = (session: Session): Promise<Synchronizer> => {
    let loading = terms.get(session.signal);
    if (!loading) {
      loading = GenerateState.load(session, host.namespace, `${host.name}-generate`).then(
        (state) => new Synchronizer(host, session, state),
      );
      loading.catch(() => terms.delete(session.signal));
      terms.set(session.signal, loading);
    }
    return loading;
  };

  host.checkPolicies(checkUpdate);
  checkRights(host, 'generate');

  await startPending(host, 'generate', (session) => async (task) => (await synchronizerOf(session)).perform(task));

  reconcileRules(host, 'generate', (session, queue) => {
    let reconciler: RuleReconciler | undefined;
    queue.add(STORED_RULES);
    return async (key) => {
      const sync = await synchronizerOf(session);
      if (key !== STORED_RULES) return (reconciler ??= new RuleReconciler(host, session, queue, sync)).reconcile(key);
      // A policy may have been deleted while there was no leader.
      for (const { rule } of sync.state.rules) queue.add(rule);
    };
  });
}
