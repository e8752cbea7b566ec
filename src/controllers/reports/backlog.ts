// Report work that a replica cannot do in good time waits in the cluster, as UpdateRequests in the server's namespace.
// One write stores hundreds of batches, and no review waits for it. The leader works the records off.
// Rows that find no room leave a record of the loss, which stays until lost-rows.ts has repaired their reports.
import { tolerate } from '../../cluster/api-error.ts';
import { Cache } from '../../cluster/cache.ts';
import { pause } from '../../cluster/timing.ts';
import { formatApiVersion, type Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import { type JsonObject, objectAt } from '../../values/json.ts';
import { digest } from '../framework/digest.ts';
import type { Host } from '../framework/host.ts';
import { UPDATE_REQUESTS, WORK_LABEL } from '../framework/pending/record.ts';
import { writeStatus } from '../framework/pending/store.ts';
import { measuredQueue, sessionOf } from '../framework/queues.ts';
import type { Batch } from './batch.ts';
import { bounded } from './rows.ts';

const WORK_NAME = 'report';
const LOSS_PREFIX = `${WORK_NAME}-lost-`;
const MAX_RECORD_CHARACTERS = 200_000;
const MAX_RECORDS = 400;
const LABELLED = { labelSelector: `${WORK_LABEL}=${WORK_NAME}`, metadataOnly: true };
const ROOM_POLL_MS = 200;
const MAX_MESSAGE_CHARACTERS = 4096;

/** Rows from this time on may have been lost. Without a namespace that is anywhere, and an empty one is outside all. */
export interface Loss {
  readonly lostSince: number;
  readonly namespace?: string | undefined;
}

export interface BacklogWork {
  hasRoom(): boolean;
  /** Resolves once none of the batches waits any more. */
  write(batches: readonly Batch[]): Promise<unknown>;
  repair(loss: Loss): Promise<void>;
}

export async function isBacklogFull({ cluster, namespace }: Host): Promise<boolean> {
  const records = await cluster.api.list({ ...UPDATE_REQUESTS, namespace, ...LABELLED });
  return records.filter(({ metadata }) => !metadata?.name?.startsWith(LOSS_PREFIX)).length >= MAX_RECORDS;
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

/** There is one such record for each namespace and one for the whole cluster. It keeps the earliest time. */
export async function storeLoss({ cluster: { api }, namespace }: Host, loss: Loss): Promise<void> {
  const name = `${LOSS_PREFIX}${digest([loss.namespace ?? null])}`;
  const collection = { ...UPDATE_REQUESTS, namespace };
  const stored = await api.get({ ...collection, name });
  const lostSince = Math.min(loss.lostSince, Number(objectAt(stored, 'spec').lostSince ?? Infinity));
  // The time makes this a change, so that a repair which is under way does not remove the record.
  const record = recordOf(name, { ...loss, lostSince, notedAt: Date.now() });
  // A repair may have removed the record since it was read.
  const replaced =
    stored && (await tolerate(api.replace({ ...collection, name }, { ...stored, spec: record.spec }), 404));
  if (!replaced) await api.create(collection, record);
}

async function storeRecord({ cluster, namespace }: Host, spec: { batches: Batch[] }): Promise<void> {
  // The name comes from the content, so a write that is repeated stores nothing more.
  const record = recordOf(`${WORK_NAME}-${digest(spec)}`, spec);
  await tolerate(cluster.api.create({ ...UPDATE_REQUESTS, namespace }, record), 409);
}

function recordOf(name: string, spec: object): Resource & { spec: JsonObject } {
  const metadata = { name, labels: { [WORK_LABEL]: WORK_NAME } };
  const type = { apiVersion: formatApiVersion(UPDATE_REQUESTS), kind: 'UpdateRequest' };
  return { ...type, metadata, spec: { requestType: WORK_NAME, ...spec } };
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
      const spec = (await api.get({ ...collection, name }))?.spec as { batches?: Batch[] } | undefined;
      // This does not wait, since a report that cannot be written would hold up the other records.
      if (spec && !signal.aborted) void work.write(spec.batches ?? []).then(() => finished.add(name));
    },
  });
  const repairs = measuredQueue(host, signal, {
    name: 'report-repairs',
    concurrency: 2,
    work: async (name) => {
      const record = await api.get({ ...collection, name });
      if (!record) return;
      await work.repair(record.spec as unknown as Loss).catch(async (error: unknown) => {
        if (!signal.aborted)
          await writeStatus(host, name, {
            state: 'Failed',
            message: messageOf(error).slice(0, MAX_MESSAGE_CHARACTERS),
          });
        throw error;
      });
      // If another loss was noted meanwhile, this fails and the repair is made again.
      const resourceVersion = record.metadata?.resourceVersion ?? '';
      await api.delete({ ...collection, name }, { preconditions: { resourceVersion } });
    },
  });
  void new Cache(
    sessionOf(host, signal),
    { ...collection, ...LABELLED },
    {
      project: ({ metadata }) => metadata?.name,
      onChange: (_, name, known) => name && !known && (name.startsWith(LOSS_PREFIX) ? repairs : waiting).add(name),
    },
  ).ready;
}
