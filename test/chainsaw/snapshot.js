// Returns a cluster to an earlier state by editing etcd. The API server tells its watchers as it would of any write.
// Deleting through the API would cost five seconds and hundreds of requests a namespace, and would miss whatever
// scripts and policies had made.
import { setTimeout as sleep } from 'node:timers/promises';
import { exchange } from '../cluster/http.js';

const MAX_ROUNDS = 12;
const MAX_TRANSACTION_SIZE = 128;
const SETTLE_MS = 100;

/** Kept by the API server, the controller manager or Thyra, whichever scenario runs. */
const UNTOUCHED =
  /^\/registry\/(leases\/|masterleases\/|serviceaccounts\/kube-system\/[\w-]+-(controller|publisher|collector)$|secrets\/kyverno\/kyverno|(validating|mutating)webhookconfigurations\/kyverno-)/;
/** Controllers keep these right once what was added has gone. */
const SELF_CORRECTING = /^\/registry\/(clusterroles|apiextensions|apiregistration|flowschemas|servicecidrs)/;
const POLICY = /^\/registry\/((policies\.)?kyverno\.io\/|(validating|mutating)admissionpolic)/;

const encode = (text) => Buffer.from(text).toString('base64');

export async function takeSnapshot(etcdUrl) {
  async function call(method, body) {
    const { status, text } = await exchange(`${etcdUrl}/v3/kv/${method}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (status !== 200) throw new Error(`etcd refused ${method}: ${text}`);
    return JSON.parse(text);
  }

  async function readKeys() {
    const { kvs } = await call('range', {
      key: encode('/registry/'),
      range_end: encode('/registry0'),
      keys_only: true,
    });
    const entries = kvs.map(({ key, mod_revision: revision }) => [Buffer.from(key, 'base64').toString(), revision]);
    return new Map(entries.filter(([key]) => !UNTOUCHED.test(key)));
  }

  async function remove(keys) {
    for (let start = 0; start < keys.length; start += MAX_TRANSACTION_SIZE) {
      const batch = keys.slice(start, start + MAX_TRANSACTION_SIZE);
      await call('txn', { success: batch.map((key) => ({ request_delete_range: { key: encode(key) } })) });
    }
  }

  const revisions = await readKeys();
  // Read now, since the API server compacts old revisions away.
  const values = new Map();
  for (const key of revisions.keys()) {
    if (!key.startsWith('/registry/apiextensions'))
      values.set(key, (await call('range', { key: encode(key) })).kvs?.[0].value);
  }

  async function putBack(key) {
    if (!values.get(key)) throw new Error(`${key} was deleted`);
    revisions.set(key, (await call('put', { key: encode(key), value: values.get(key) })).header.revision);
  }

  /** Throws if the cluster does not come to rest. */
  return async function restore() {
    for (let round = 1; ; round++) {
      const now = await readKeys();
      const added = [...now.keys()].filter((key) => !revisions.has(key));
      const changed = [...revisions.keys()].filter(
        (key) => now.get(key) !== revisions.get(key) && !(now.has(key) && SELF_CORRECTING.test(key)),
      );
      if (added.length + changed.length === 0) return;
      if (round > MAX_ROUNDS) throw new Error(`still changing: ${[...added, ...changed].slice(0, 5).join(', ')}`);
      // Policies go first and then namespaces, or they would bring back what they keep in place.
      const policies = added.filter((key) => POLICY.test(key));
      await remove(policies);
      if (policies.length > 0) await sleep(SETTLE_MS);
      await remove(added.filter((key) => key.startsWith('/registry/namespaces/')));
      await remove(added);
      for (const key of changed) await putBack(key);
      await sleep(SETTLE_MS * round);
    }
  };
}
