import { parseResourcePath } from '../../kube/api-path.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { formatApiVersion, type Resource } from '../../kube/resource.ts';
import { parseSelector } from '../../kube/selector.ts';
import { type ApiCall, NotGivenError, type ResourceQuery, type ResourceRef } from '../../runtime/ports.ts';
import { valueAt, type Json } from '../../values/json.ts';

export interface ApiReader {
  discovery(): Discovery;
  getResource(ref: ResourceRef): Resource | undefined;
  listResources(query: ResourceQuery): Resource[];
}

/** Answers a GET of a resource or a list as an API server that held just these resources would. */
export function answerApiCall({ method, path }: ApiCall, reader: ApiReader): Json {
  const { pathname, searchParams } = new URL(`https://api.invalid/${path.replace(/^\//, '')}`);
  const address = parseResourcePath(pathname);
  const row = address && reader.discovery().findResource(address);
  if (method !== 'GET' || !row) {
    throw new NotGivenError(`${method} ${pathname} cannot be answered from files: give its value or use a cluster`);
  }
  const { namespace, resource, name } = address;
  const type = { apiVersion: formatApiVersion(row), kind: row.kind };
  if (name) {
    const found = reader.getResource({ ...type, namespace, name: name.replace(/%3a/gi, ':') });
    if (!found) throw new NotGivenError(`${resource} "${name}" not found`);
    return found;
  }
  const selector = { matchExpressions: parseSelector(searchParams.get('labelSelector')) };
  const fields = parseSelector(searchParams.get('fieldSelector'));
  const items = reader.listResources({ ...type, namespace, selector }).filter((item) =>
    fields.every(({ key, operator, values }) => {
      return (String(valueAt(item, key.split('.')) ?? '') === values?.[0]) === (operator === 'In');
    }),
  );
  return { ...type, kind: `${row.kind}List`, metadata: { resourceVersion: '' }, items };
}
