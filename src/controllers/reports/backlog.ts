// Report work that a replica cannot do in good time waits in the cluster, as UpdateRequests in the server's namespace.
// One write stores hundreds of batches, and no review waits for it. The leader works the records off.
import { tolerate } from '../../cluster/api-error.ts';
import { Cache } from '../../cluster/cache.ts';
import { pause } from '../../cluster/timing.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { JsonObject } from '../../values/json.ts';
import { digest } from '../framework/digest.ts';
import type { Host } from '../framework/host.ts';
import { UPDATE_REQUESTS, WORK_LABEL } from '../framework/pending/record.ts';
import { measuredQueue, sessionOf } from '../framework/queues.ts';
import type { Batch } from './batch.ts';
import { bounded } from './rows.ts';

const WORK_NAME = 'report';
const MAX_RECORD_CHARACTERS = 200_000;
const MAX_RECORDS = 400;
const LABELLED = { labelSelector: `${WORK_LABEL}=${WORK_NAME}`, metadataOnly: true };
const ROOM_POLL_MS = 200;

/** A record holds either rows, or the time from which rows may have been lost. */
type BacklogSpec = { batches: Batch[]; lostSince?: undefined } | { lostSince: number };

export interface BacklogWork {
  hasRoom(): boolean;
  /** Resolves once none of the batches waits any more. */
  write(batches: readonly Batch[]): Promise<unknown>;
  repair(since: number): Promise<void>;
}

export async function isBacklogFull({ cluster, namespace }: Host): Promise<boolean> {
  return (await cluster.api.list({ ...UPDATE_REQUESTS, namespace, ...LABELLED })).length >= MAX_RECORDS;
}

/** `stored` is told of each share of the batches that has become safe. */
export async function storeBatches(host: Host, all: readonly Batch[], stored: (batch: Batch) => void): Promise<void> {
  let share: Batch[] = [];
  let size = 0;
  const flush = async (): Promise<void> => {
    await storeRecord(host, { batches: share.map((batch) => ({ ...batch, rows: bounded([...batch.rows]) })) });
    for (const batch of share) stored(batch);
    [share, size] = [[], 0];
  };
  for (const batch of all) {
    const { length } = JSON.stringify(batch);
    if (share.length > 0 && size + length > MAX_RECORD_CHARACTERS) await flush();
    share.push(batch);
    size += length;
  }
  if (share.length > 0) await flush();
}

export function storeLoss(host: Host, lostSince: number): Promise<void> {
  return storeRecord(host, { lostSince });
}

async function storeRecord({ cluster, namespace }: Host, spec: BacklogSpec): Promise<void> {
  // The name comes from the content, so a write that is repeated stores nothing more.
  const metadata = { name: `${WORK_NAME}-${digest(spec)}`, labels: { [WORK_LABEL]: WORK_NAME } };
  const type = { apiVersion: formatApiVersion(UPDATE_REQUESTS), kind: 'UpdateRequest' };
  const record = { ...type, metadata, spec: { requestType: WORK_NAME, ...spec } as unknown as JsonObject };
  await tolerate(cluster.api.create({ ...UPDATE_REQUESTS, namespace }, record), 409);
}

/** Works off the records for one term as leader. A record stays until all of its work is done. */
export function drainBacklog(host: Host, signal: AbortSignal, work: BacklogWork): void {
  const { api } = host.cluster;
  const collection = { ...UPDATE_REQUESTS, namespace: host.namespace };
  const finished = measuredQueue(host, signal, {
    name: 'report-backlog-done',
    work: async (name) => void (await api.delete({ ...collection, name })),
  });
  const waiting = measuredQueue(host, signal, {
    name: 'report-backlog',
    concurrency: 2,
    work: async (name) => {
      while (!work.hasRoom() && !signal.aborted) await pause(ROOM_POLL_MS, signal);
      const spec = (await api.get({ ...collection, name }))?.spec as BacklogSpec | undefined;
      if (!spec || signal.aborted) return;
      if (spec.lostSince === undefined) {
        // This does not wait, since a report that cannot be written would hold up the other records.
        void work.write(spec.batches).then(() => finished.add(name));
      } else {
        await work.repair(spec.lostSince);
        finished.add(name);
      }
    },
  });
  void new Cache(
    sessionOf(host, signal),
    { ...collection, ...LABELLED },
    {
      project: ({ metadata }) => metadata?.name,
      onChange: (_, name, known) => name && !known && waiting.add(name),
    },
  ).ready;
}
