import type { Resource } from '../kube/resource.ts';
import { messageOf } from '../values/errors.ts';
import { ApiError, hasStatus } from './api-error.ts';
import type { Collection } from './paths.ts';
import type { Session } from './session.ts';
import { backoff, pause } from './timing.ts';

const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 2000;
const MAX_FORBIDDEN_RETRY_MS = 30_000;
const SHORTEST_HEALTHY_WATCH_MS = 1000;

export interface Watcher {
  /** A list begins. Every resource is about to be `seen` again, and those that are not have gone. */
  listing(): void;
  listed(resourceVersion: string): void;
  /** A watch request has been accepted. */
  watching?(): void;
  seen(resource: Resource): void;
  deleted(resource: Resource): void;
  /** A list or watch failed, and will be tried again. */
  failed?(error: unknown): void;
}

/** Lists, then watches, until the signal aborts. It lists again whenever the server has lost its place. */
export async function follow(session: Session, collection: Collection, watcher: Watcher): Promise<void> {
  const { api, log, signal } = session;
  let version: string | undefined;
  let failures = 0;
  while (!signal.aborted) {
    let started = performance.now();
    let maxRetryMs = MAX_RETRY_MS;
    try {
      version ??= await list(session, collection, watcher);
      started = performance.now();
      for await (const { type, object } of api.watch(collection, version, signal, watcher.watching)) {
        if (type === 'ERROR') throw new ApiError(Number(object.code), String(object.message));
        if (type === 'DELETED') watcher.deleted(object);
        else if (type !== 'BOOKMARK') watcher.seen(object);
        version = object.metadata?.resourceVersion ?? version;
        failures = 0;
      }
    } catch (error) {
      if (signal.aborted) return;
      // 410: the version is compacted. 504: it is from the future, as after a restore of etcd.
      if (hasStatus(error, 404, 410, 504)) version = undefined;
      if (hasStatus(error, 403)) maxRetryMs = MAX_FORBIDDEN_RETRY_MS;
      const level = failures > 0 || hasStatus(error, 404, 410) ? 'debug' : 'warn';
      log[level]({ resource: collection.resource, error: messageOf(error) }, 'a watch failed and will be resumed');
      watcher.failed?.(error);
    }
    if (performance.now() - started > SHORTEST_HEALTHY_WATCH_MS) failures = 0;
    await pause(backoff(++failures, FIRST_RETRY_MS, maxRetryMs), signal);
  }
}

async function list({ api, signal }: Session, collection: Collection, watcher: Watcher): Promise<string> {
  let version = '';
  watcher.listing();
  for await (const page of api.pages(collection, signal)) {
    for (const item of page.items) watcher.seen(item);
    version = page.resourceVersion;
  }
  watcher.listed(version);
  return version;
}
