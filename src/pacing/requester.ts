// One review may start a thousand image lookups. All that follows from a lookup carries the review with it, so that
// whatever is scarce can be shared out between reviews and not between lookups.
import { AsyncLocalStorage } from 'node:async_hooks';

/** Each object is another requester. */
export interface Requester {
  readonly namespace: string;
}

/** This stands for all work that was started for nobody in particular. */
const SERVER: Requester = { namespace: '' };

const requesters = new AsyncLocalStorage<Requester>();

/** Once this has been called, Node 20 tracks every promise, which takes time. So only image lookups use it. */
export function onBehalfOf<T>(requester: Requester, work: () => T): T {
  return requesters.run(requester, work);
}

export function currentRequester(): Requester {
  return requesters.getStore() ?? SERVER;
}
