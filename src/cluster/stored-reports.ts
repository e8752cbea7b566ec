// Reads the policy reports that a cluster holds, whoever wrote them and in whichever of the two report APIs.
import type { GroupVersionResource, Resource } from '../kube/resource.ts';
import { KINDS } from '../policy/kinds.ts';
import { isObject, objectsAt, valueAt, type JsonObject } from '../values/json.ts';
import type { Cluster } from './cluster.ts';
import { formatPath } from './paths.ts';

export type StoredReportType = GroupVersionResource & { readonly kind: string; readonly namespaced: boolean };

/** One result of a report, with the resource that it is about. */
export interface StoredResult {
  readonly row: JsonObject;
  readonly subject: JsonObject;
}

/** The report types that the cluster serves, each in one version. The result is empty where it serves neither API. */
export function reportTypes(cluster: Cluster): StoredReportType[] {
  return KINDS.filter(({ role }) => role === 'report').flatMap(
    ({ group, kind }) => cluster.discovery.current.findKind({ group, kind }) ?? [],
  );
}

/** Gives a page at a time, so that a caller need not hold them all. With a namespace, only the reports in it. */
export async function* storedReports(cluster: Cluster, namespace?: string): AsyncGenerator<Resource[]> {
  for (const type of reportTypes(cluster)) {
    if (namespace && !type.namespaced) continue;
    for await (const { items } of cluster.api.pages({ ...type, namespace }, undefined, true)) yield items;
  }
}

/** Asks for one report of each type, since the API server says how many more there are. */
export async function countReports(cluster: Cluster, namespace?: string): Promise<number> {
  let count = 0;
  for (const type of reportTypes(cluster)) {
    if (namespace && !type.namespaced) continue;
    const list = await cluster.api.call('GET', formatPath({ ...type, namespace }, { limit: 1 }));
    count += objectsAt(list, 'items').length + Number(valueAt(list, ['metadata', 'remainingItemCount']) ?? 0);
  }
  return count;
}

/** A report is about its `scope`, unless a result lists resources of its own, as older Kyverno wrote them. */
export function resultsOf(report: Resource): StoredResult[] {
  return objectsAt(report, 'results').flatMap((row) => {
    const listed = objectsAt(row, 'resources');
    const subjects = listed.length > 0 ? listed : [isObject(report.scope) ? report.scope : {}];
    return subjects.map((subject) => ({ row, subject }));
  });
}
