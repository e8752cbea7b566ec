import type { ResourceFilter } from '../../policy/types.ts';
import { filtersOf } from '../outline/classic.ts';
import type { RefusalInput } from './refusal.ts';

const FIX = 'set spec.background to false';
const ONLY_SELECT = 'only select variables are allowed in background mode';
const USER_VARIABLE = /(?<![.\w])(?:serviceAccountName(?:space)?|request\.(?:userInfo|roles|clusterRoles))\b/;

export function requesterField(filter: ResourceFilter): string | undefined {
  return (['roles', 'clusterRoles', 'subjects'] as const).find((name) => filter[name]?.length);
}

/** A scan has no requester and no subresources. */
export function refuseInBackground({ policy: { spec }, rule, outline, catalog, refuse }: RefusalInput): void {
  if (spec.background === false) return;
  for (const block of ['match', 'exclude'] as const) {
    for (const { filter, path } of filtersOf(rule[block], [...outline.path, block])) {
      const field = requesterField(filter);
      if (field)
        refuse([...path, field], `${ONLY_SELECT}: invalid variable used: ${field} is not known in a scan`, FIX);
      if (filter.resources?.kinds?.includes('*')) {
        refuse([...path, 'resources', 'kinds'], 'wildcard policy not allowed in background mode', FIX);
      }
    }
  }
  for (const { path, text, names } of rule.validate ? outline.selections : []) {
    if (names.subresource && catalog.find({ ...names, subresource: '' }).length > 0)
      refuse(path, `background scan enabled with subresource ${text}`, FIX);
  }
  // A rule with targets keeps the request that triggered it.
  if (spec.rules?.some(({ mutate }) => mutate?.targets?.length)) return;
  for (const { path, text, embedded } of outline.queries) {
    if (embedded && USER_VARIABLE.test(text)) refuse(path, `${ONLY_SELECT}: variable {{${text}}} is not allowed`, FIX);
  }
}
