import type { GlobalContextEntry } from '../policy/types.ts';
import { parseDuration } from '../values/time/duration.ts';
import { compileQuery } from './classic/variables/queries.ts';
import type { KindCompiler } from './kind-compiler.ts';

export type EntrySpec = GlobalContextEntry['spec'];

/** An entry holds no rules, so this only checks it. A controller fetches its data. */
export const globalContextEntryCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['GlobalContextEntry'],
  compile(value, root) {
    const { kubernetesResource: watched, apiCall: call, projections = [] } = value.spec as EntrySpec;
    const site = root.at('spec');
    if (watched && !watched.group && watched.version !== 'v1')
      site.at('kubernetesResource', 'group').error('a group is required');
    if (call && !(refreshMilliseconds(call) > 0)) site.at('apiCall', 'refreshInterval').error('must be longer than 0s');
    if (call && !call.service === !call.urlPath) site.at('apiCall').error('must have either a service or a urlPath');
    if (call?.data && call.method !== 'POST') {
      site.at('apiCall', 'method').error('An External API call with data should have method as POST');
    }
    for (const [index, { name, jmesPath }] of projections.entries()) {
      const at = site.at('projections', index);
      if (!name || name === value.metadata?.name) at.at('name').error("must be set, and not be the entry's");
      compileQuery(jmesPath, at.at('jmesPath'), 'data');
    }
    return {};
  },
};

export function refreshMilliseconds({ refreshInterval = '10m' }: NonNullable<EntrySpec['apiCall']>): number {
  return Number(parseDuration(refreshInterval) ?? 0n) / 1e6;
}
