import { builtinDiscovery } from './builtin.ts';
import type { ApiResource } from './discovery.ts';

/** In a shorter name, one changed letter often makes a real custom kind, as Rule is to Role. */
const SHORTEST_FOR_A_WRONG_LETTER = 8;
const SHORTEST_FOR_AN_EXTRA_LETTER = 6;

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

function isOneSlip(typed: string, meant: string): boolean {
  let at = 0;
  while (at < meant.length && typed[at] === meant[at]) at++;
  const restMatches = (inTyped: number, inMeant: number): boolean =>
    typed.slice(at + inTyped) === meant.slice(at + inMeant);
  const isSwapped = typed[at] === meant[at + 1] && typed[at + 1] === meant[at] && restMatches(2, 2);
  const isDoubled = typed[at] === typed[at - 1] && restMatches(1, 0);
  if (isSwapped || isDoubled) return true;
  if (meant.length >= SHORTEST_FOR_AN_EXTRA_LETTER && (restMatches(1, 0) || restMatches(0, 1))) return true;
  return meant.length >= SHORTEST_FOR_A_WRONG_LETTER && restMatches(1, 1);
}
