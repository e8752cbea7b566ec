import { matchWildcard } from '../../values/text/wildcard.ts';
import type { Expectation } from '../input/file-schemas.ts';
import { refuse } from '../input/input-error.ts';
import { lastPart } from './candidates.ts';

/** Reads `policy=a,rule=b*,resource=c`. */
export function parseTestSelector(text: string): (expectation: Expectation) => Expectation | undefined {
  const wanted = { policy: '*', rule: '*', resource: '*' };
  for (const term of text.split(',').filter(Boolean)) {
    const [key, value, ...more] = term.split('=').map((part) => part.trim());
    if ((key !== 'policy' && key !== 'rule' && key !== 'resource') || value === undefined || more.length > 0) {
      refuse(`"${term}" is not policy=NAME, rule=NAME or resource=NAME`);
    }
    wanted[key] = value;
  }
  const isWanted = (name: string): boolean =>
    matchWildcard(wanted.resource, name) || matchWildcard(wanted.resource, lastPart(name));
  return (expectation) => {
    const { policy, rule, resources: names = [], resourceSpecs: specs = [] } = expectation;
    if (!matchWildcard(wanted.policy, policy) || (rule && !matchWildcard(wanted.rule, rule))) return undefined;
    if (wanted.resource === '*') return expectation;
    if (names.length + specs.length === 0) return { ...expectation, resources: [wanted.resource] };
    const resources = names.filter(isWanted);
    const resourceSpecs = specs.filter(({ namespace, name }) => isWanted(`${namespace || 'default'}/${name}`));
    return resources.length + resourceSpecs.length > 0 ? { ...expectation, resources, resourceSpecs } : undefined;
  };
}
