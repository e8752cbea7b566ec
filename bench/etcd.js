// Fills a test cluster through its etcd. Tens of thousands of writes through the API server would take minutes.
import { randomUUID } from 'node:crypto';
import { eventually } from '../test/cluster/eventually.js';
import { exchange } from '../test/cluster/http.js';

/** etcd takes at most 128 operations in a transaction. */
const BATCH = 100;
const METADATA_ONLY = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

const encode = (text) => Buffer.from(text).toString('base64');

export const namespaceNamed = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

/** This holds for core kinds and custom ones. */
function locate({ apiVersion, kind }) {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  if (apiVersion === 'v1') return { prefix: `/registry/${plural}`, path: `/api/v1/${plural}` };
  return { prefix: `/registry/${apiVersion.split('/')[0]}/${plural}`, path: `/apis/${apiVersion}/${plural}` };
}

async function callEtcd(cluster, method, body) {
  const url = `${cluster.etcdUrl}/v3/kv/${method}`;
  const { status, text } = await exchange(url, { method: 'POST', body: JSON.stringify(body) });
  if (status !== 200) throw new Error(`etcd refused ${method}: ${text}`);
  return JSON.parse(text);
}

/** Waits until the API server's cache has caught up with etcd, so that its work is not timed as a client's. */
function untilCached(cluster, path, holds) {
  const cached = () => cluster.request('GET', `${path}?resourceVersion=0`, undefined, METADATA_ONLY);
  return eventually(async () => holds((await cached()).items ?? []), { timeout: 600_000 });
}

/** Stores objects of one kind. No webhook sees them, and nothing checks them. */
export async function storeDirectly(cluster, objects) {
  if (objects.length === 0) return;
  const { prefix, path } = locate(objects[0]);
  const creationTimestamp = '2026-01-01T00:00:00Z';
  let uid;
  const put = ({ metadata, ...rest }) => {
    const object = { ...rest, metadata: { ...metadata, uid: (uid = randomUUID()), generation: 1, creationTimestamp } };
    const key = [prefix, metadata.namespace, metadata.name].filter(Boolean).join('/');
    return { request_put: { key: encode(key), value: encode(JSON.stringify(object)) } };
  };
  for (let at = 0; at < objects.length; at += BATCH) {
    await callEtcd(cluster, 'txn', { success: objects.slice(at, at + BATCH).map(put) });
  }
  await untilCached(cluster, path, (items) => items.some(({ metadata }) => metadata.uid === uid));
}

const rangeOf = (type) => ({ key: encode(`${locate(type).prefix}/`), range_end: encode(`${locate(type).prefix}0`) });

/** This costs the API server nothing, so it can be asked often during a timing. */
export async function countDirectly(cluster, type) {
  return Number((await callEtcd(cluster, 'range', { ...rangeOf(type), count_only: true })).count ?? 0);
}

/** Removes every object of a kind. */
export async function removeDirectly(cluster, type) {
  await callEtcd(cluster, 'deleterange', rangeOf(type));
  await untilCached(cluster, locate(type).path, (items) => items.length === 0);
}
