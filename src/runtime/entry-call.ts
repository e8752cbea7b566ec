import type { GlobalContextEntry } from '../policy/types.ts';
import { EvaluationError } from '../values/errors.ts';
import type { Json } from '../values/json.ts';
import type { HttpReply, Ports } from './ports.ts';

type EntryCall = NonNullable<GlobalContextEntry['spec']['apiCall']>;

/** Makes the call of a GlobalContextEntry, once. */
export async function fetchEntryData(call: EntryCall, ports: Ports): Promise<Json> {
  const { urlPath = '', service, data = [] } = call;
  const method = call.method === 'POST' ? 'POST' : 'GET';
  const body = Object.fromEntries(data.map(({ key, value }) => [key, value as Json]));
  if (!service) return ports.apiCall({ method, path: urlPath, body });
  const headers = Object.fromEntries((service.headers ?? []).map(({ key, value }) => [key, value]));
  return bodyOf(await ports.http({ method, url: service.url, caBundle: service.caBundle, headers, body }));
}

export function bodyOf({ status, body }: HttpReply): Json {
  if (status < 200 || status > 299) throw new EvaluationError(`the service answered with HTTP ${status}`);
  return body;
}
