import { isOneSlip } from '../values/text/nearest.ts';
import { builtinDiscovery } from './builtin.ts';
import type { ApiResource } from './discovery.ts';

/**
 * The built-in kind or resource that `name` plainly misspells: in its case, its number, or one slip of the hand. A
 * name that is merely similar may be a custom, removed or newer kind. `group` may be `*`.
 */
export function misspeltName(name: string, by: 'kind' | 'resource', group: string): string | undefined {
  const discovery = builtinDiscovery();
  if (by === 'kind' ? discovery.findKind({ kind: name }) : discovery.findResource({ resource: name })) return undefined;
  const typed = name.toLowerCase();
  const rows = discovery.resources.filter((row) => !row.subresource && (group === '*' || row.group === group));
  const isRespelt = ({ kind, resource }: ApiResource): boolean => typed === kind.toLowerCase() || typed === resource;
  return (rows.find(isRespelt) ?? rows.find((row) => isOneSlip(typed, row[by].toLowerCase())))?.[by];
}
