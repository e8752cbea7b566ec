import type { Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import { marksIn, type Moves } from './moves.ts';
import { belongsTo, FAMILIES, POOL_PATH, type Family, type Slot, type Stage } from './placement.ts';

export interface Route {
  readonly stage: Stage;
  readonly only: Request['only'];
}

type Test = (policy: Policy) => boolean;

/**
 * Says which policies a webhook's path is for. It reads the path and not the plan, so that a replica answers rightly
 * for a configuration that is a little older or newer than its own policies.
 */
export function findRoute(fullPath: string, moves: Moves): Route | undefined {
  const isPool = fullPath.startsWith(`${POOL_PATH}/`);
  const path = isPool ? fullPath.slice(POOL_PATH.length) : fullPath;
  const family = FAMILIES.find((candidate) => path === candidate.path || path.startsWith(`${candidate.path}/`));
  if (!family) return undefined;
  const { stage } = family;
  const suffix = path.slice(family.path.length);
  if (family.hasSharedPath && !isPool && !suffix) return { stage, only: undefined };
  const isServed = isPool ? poolTest(family, suffix, moves) : pathTest(family, suffix, moves);
  return isServed && { stage, only: (policy) => belongsTo(family, policy as Policy) && isServed(policy as Policy) };
}

/** Whether a path is one of those that pool namespaces, name classic policies or mark moves. */
export function isSharing(path: string): boolean {
  return /\/pooled\/|\/(?:fail|ignore)\/(?:named\/|moved\/|moving$)/.test(path);
}

/** The API server sends a pool only the requests of its namespaces, and the engine runs only their own policies. */
function poolTest(family: Family, suffix: string, moves: Moves): Test {
  if (!family.hasSharedPath) return () => true;
  const marks = marksIn(suffix);
  return (policy) => !!policy.namespace && moves.isAt(policy, 'own', marks);
}

function pathTest(family: Family, suffix: string, moves: Moves): Test | undefined {
  const segments = suffix.split('/').slice(1);
  if (!family.hasSharedPath) return isAmong(segments);
  const [slot, form, ...rest] = segments;
  if (slot !== 'fail' && slot !== 'ignore') return undefined;
  if (form === 'finegrained') {
    const [name, namespace] = rest.reverse();
    return (policy) => policy.name === name && policy.namespace === namespace;
  }
  if (form === 'named') {
    const isNamed = isAmong(rest);
    return (policy) => !policy.namespace && isNamed(policy);
  }
  const marks = marksIn(suffix);
  return form && !marks ? undefined : (policy) => moves.isAt(policy, slot satisfies Slot, marks);
}

function isAmong(names: readonly string[]): Test {
  const known = new Set(names);
  return ({ name }) => known.has(name);
}
