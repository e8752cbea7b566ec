import { compileJmesPath } from '../../jmespath/compile.ts';
import type { Resource } from '../../kube/resource.ts';
import { checkDocument } from '../../policy/check.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import type { GlobalContextEntry } from '../../policy/types.ts';
import { parseDuration } from '../../values/time/duration.ts';
import { messageOf } from '../../values/errors.ts';

export type EntrySpec = GlobalContextEntry['spec'];

/** What is wrong with a GlobalContextEntry. */
export function checkEntry(value: Resource): string[] {
  const faults = checkDocument({ value }).filter(({ severity }) => severity === 'error');
  if (faults.length > 0) return faults.map(summarizeDiagnostic);
  const { kubernetesResource: watched, apiCall: call, projections = [] } = value.spec as EntrySpec;
  return [
    watched && !watched.group && watched.version !== 'v1' && 'spec.kubernetesResource.group: a group is required',
    call && !(refreshMilliseconds(call) > 0) && 'spec.apiCall.refreshInterval: must be longer than 0s',
    call && !call.service === !call.urlPath && 'spec.apiCall: must have either a service or a urlPath',
    call?.data &&
      call.method !== 'POST' &&
      'spec.apiCall.method: An External API call with data should have method as POST',
    ...projections.flatMap(({ name, jmesPath }, at) => [
      (!name || name === value.metadata?.name) && `spec.projections[${at}].name: must be set, and not be the entry's`,
      ...syntaxFaults(jmesPath).map((fault) => `spec.projections[${at}].jmesPath: ${fault}`),
    ]),
  ].filter((fault) => typeof fault === 'string');
}

export function refreshMilliseconds({ refreshInterval = '10m' }: NonNullable<EntrySpec['apiCall']>): number {
  return Number(parseDuration(refreshInterval) ?? 0n) / 1e6;
}

function syntaxFaults(query: string): string[] {
  try {
    compileJmesPath(query);
    return [];
  } catch (error) {
    return [messageOf(error)];
  }
}
