import { builtinDiscovery } from '../../kube/builtin.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Diagnostic } from '../../policy/document.ts';
import { KINDS } from '../../policy/kinds.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import { valueAt, type Json, type JsonPath } from '../../values/json.ts';
import { partsOf, type Part } from '../../values/json/walk.ts';
import { didYouMean, isOneSlip } from '../../values/text/nearest.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { Manifest } from './manifests.ts';

/** No rule matches such a manifest, so it would look as if it had passed. A plain misspelling is an error. */
export function misspeltKinds(manifests: readonly Manifest[]): Diagnostic[] {
  const discovery = builtinDiscovery();
  return manifests.flatMap(({ apiVersion, kind, read }): Diagnostic[] => {
    const { group } = parseApiVersion(apiVersion);
    if (discovery.findKind({ group, kind })) return [];
    const siblings = discovery.resources.filter((row) => row.group === group).map((row) => row.kind);
    const meant = siblings.length > 0 && misspeltName(kind, 'kind', group);
    const fix = meant ? `did you mean "${meant}"?` : didYouMean(kind, siblings);
    if (!fix) return [];
    const message = `${apiVersion} has no kind "${kind}"`;
    return [{ severity: meant ? 'error' : 'warning', document: read(), path: ['kind'], message, fix }];
  });
}

/** A rule that misspells a built-in kind matches nothing. A kind that `discovery` knows is no misspelling. */
export function misspeltTargets({ document, rules }: Policy, discovery: Discovery): Diagnostic[] {
  const found = new Map<string, Diagnostic>();
  for (const rule of rules) {
    for (const { group, kind, resource } of rule.targets) {
      const [by, name] = kind === '*' ? (['resource', resource] as const) : (['kind', kind] as const);
      if (hasWildcard(name) || found.has(name)) continue;
      const isKnown = by === 'kind' ? discovery.findKind({ kind }) : discovery.findResource({ resource });
      const meant = !isKnown && !KINDS.some((own) => own.kind === name) && misspeltName(name, by, group);
      if (!meant) continue;
      found.set(name, {
        severity: 'error',
        code: 'unknown-kind',
        document,
        path: placeOf(name, document.value, rule),
        message: `unknown ${by} "${name}", so the rule would match nothing`,
        fix: `did you mean "${meant}"?${group === '*' ? ' If it is a custom kind, give its group or its CRD' : ''}`,
      });
    }
  }
  return [...found.values()];
}

function placeOf(name: string, document: Json, { path }: Rule): JsonPath {
  const spells = ({ value, path: at }: Part): boolean =>
    ['kinds', 'resources', 'annotations'].includes(String(at.at(-2))) &&
    typeof value === 'string' &&
    value.split(/[/,]/).some((part) => part.trim() === name);
  return [path, ['metadata']].flatMap((at) => partsOf(valueAt(document, at), at)).find(spells)?.path ?? path;
}

/**
 * The built-in kind or resource that `name` plainly misspells: in its case, its number, or one slip of the hand. A
 * name that is merely similar may be a custom, removed or newer kind. `group` may be `*`.
 */
function misspeltName(name: string, by: 'kind' | 'resource', group: string): string | undefined {
  const discovery = builtinDiscovery();
  if (by === 'kind' ? discovery.findKind({ kind: name }) : discovery.findResource({ resource: name })) return undefined;
  const typed = name.toLowerCase();
  const rows = discovery.resources.filter((row) => !row.subresource && (group === '*' || row.group === group));
  const isRespelt = ({ kind, resource }: ApiResource): boolean => typed === kind.toLowerCase() || typed === resource;
  return (rows.find(isRespelt) ?? rows.find((row) => isOneSlip(typed, row[by].toLowerCase())))?.[by];
}
