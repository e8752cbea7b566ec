import type { UserInfo } from '../../kube/admission.ts';
import { andThen, type Awaitable, type Ports, type Roles } from '../../runtime/ports.ts';
import { compileWildcards, type TextMatcher } from '../../values/text/wildcard.ts';

export type ExclusionKey = 'excludeUsernames' | 'excludeGroups' | 'excludeRoles' | 'excludeClusterRoles';

const NO_ROLES: Roles = { roles: [], clusterRoles: [] };

/** A user is excluded who matches some entry, and none of those that start with `!`. */
export function compileExclusions(
  data: Record<ExclusionKey, string>,
): (user: UserInfo, ports: Ports) => Awaitable<boolean> {
  const compileSide = (negated: boolean): ((user: UserInfo, bound: Roles) => boolean) => {
    const matcher = (key: ExclusionKey): TextMatcher =>
      compileWildcards(
        splitList(data[key])
          .filter((entry) => entry.startsWith('!') === negated)
          .map((entry) => entry.replace(/^!\s*/, '')),
      );
    const [name, group] = [matcher('excludeUsernames'), matcher('excludeGroups')];
    const [role, clusterRole] = [matcher('excludeRoles'), matcher('excludeClusterRoles')];
    return ({ username = '', groups }, { roles, clusterRoles }) =>
      name(username) || !!groups?.some(group) || roles.some(role) || clusterRoles.some(clusterRole);
  };
  const [listed, spared] = [compileSide(false), compileSide(true)];
  const excludes = (user: UserInfo, bound: Roles): boolean => listed(user, bound) && !spared(user, bound);
  if (splitList(`${data.excludeRoles},${data.excludeClusterRoles}`).length === 0) {
    return (user) => excludes(user, NO_ROLES);
  }
  return (user, ports) => andThen(ports.roles(user), (bound) => excludes(user, bound));
}

export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);
}
