// Does the one part of a kubelet's work that some scenarios wait for: it reports each Pod as running. Nothing runs.
import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE_MS = 300;
const CONDITIONS = ['PodScheduled', 'Initialized', 'ContainersReady', 'Ready'];
/** Policies do not see what nodes write. The second group grants the right to write it. */
const AS_A_NODE = {
  'impersonate-user': 'system:node:kind-worker',
  'impersonate-group': ['system:nodes', 'system:masters'],
};

const HAS_PODS = /^(Pod|Deployment|ReplicaSet|StatefulSet|DaemonSet)$/;
const RUNNING_STATUS = /"Running"|"(Containers)?Ready"|"Available"|readyReplicas|availableReplicas|numberReady/;
const WAITING_SCRIPT = /kubectl\b.*\b(rollout status|wait\b.*(condition=(ready|available)|=Running))/i;

export const waitsForPods = ({ asserted, scripts }) =>
  asserted.some(({ kind, status }) => HAS_PODS.test(kind) && RUNNING_STATUS.test(JSON.stringify(status))) ||
  scripts.some((script) => WAITING_SCRIPT.test(script));

function runningStatus({ spec }) {
  const now = new Date().toISOString();
  const running = { ready: true, started: true, restartCount: 0, imageID: '', state: { running: { startedAt: now } } };
  return {
    phase: 'Running',
    startTime: now,
    conditions: CONDITIONS.map((type) => ({ type, status: 'True', lastTransitionTime: now })),
    containerStatuses: spec.containers.map(({ name, image }) => ({ name, image, ...running })),
  };
}

/** Marks every pending Pod as running until `work` ends. A patch that is refused is tried again. */
export async function withRunningPods(cluster, work) {
  const working = new AbortController();
  async function markPods() {
    while (!working.signal.aborted) {
      for (const pod of await cluster.list('v1', 'Pod', { fieldSelector: 'status.phase=Pending' })) {
        await cluster.send('PATCH', `${await cluster.pathOf(pod)}/status`, { status: runningStatus(pod) }, AS_A_NODE);
      }
      await sleep(PAUSE_MS);
    }
  }
  // Both end before either's failure is thrown, so that nothing writes while the cluster is being put back.
  const ended = await Promise.allSettled([work().finally(() => working.abort()), markPods()]);
  for (const { status, reason } of ended) if (status === 'rejected') throw reason;
}
