import type { Document } from '../../policy/document.ts';
import { dropNulls } from '../../policy/drop-nulls.ts';
import type { ClassicException } from '../../policy/types.ts';
import { TTL_LABEL } from '../../rules/expiry.ts';
import { compileWildcards } from '../../values/text/wildcard.ts';
import { and, isFalse, not, TRUE } from '../cel/logic.ts';
import type { Cel } from '../cel/tree.ts';
import { translateBlock } from '../match/filter.ts';
import { isOfKinds } from '../match/kinds.ts';
import { at, refuse } from '../refusal.ts';
import { translateConditions } from './conditions.ts';
import type { Environment } from './environment.ts';
import { objectName, type Unit } from './unit.ts';

/** A classic exception, with the condition under which it lifts one rule. */
export interface Exemption {
  readonly exception: ClassicException;
  readonly holds: Cel;
}

/** An exception that becomes part of a policy would last as long as the policy. */
export function refuseIfExpiring({ exception: { metadata } }: Exemption): void {
  if (metadata?.labels?.[TTL_LABEL])
    refuse(`the exception ${metadata.name}, which expires, and would last for ever as a part of the policy`);
}

/** Turns an exception into a condition of the policy, for where no PolicyException can express it. */
export function unlessExempt(exemption: Exemption): { name: string; holds: Cel } {
  refuseIfExpiring(exemption);
  return { name: objectName('unless', exemption.exception.metadata?.name ?? ''), holds: not(exemption.holds) };
}

export function exemptionsOf(
  { sources, policy, rule }: Unit,
  exceptions: readonly Document[],
  env: Environment,
): Exemption[] {
  const policyName = [env.namespace, policy.metadata?.name].filter(Boolean).join('/');
  return exceptions.flatMap((document) => {
    const exception = dropNulls(document.value) as ClassicException;
    const { spec } = exception;
    const isLifted = compileWildcards(
      spec.exceptions.flatMap((each) => (each.policyName === policyName ? each.ruleNames : [])),
    );
    const lifted = sources.filter(({ name }) => isLifted(name));
    // An exception that lists Pod Security controls lifts nothing from a rule of another type.
    if (lifted.length === 0 || (spec.podSecurity?.length && !rule.validate?.podSecurity)) return [];
    const translate = (): Cel => {
      if (spec.background === false && env.target === 'cel')
        env.note(`the exception ${exception.metadata?.name} now applies to scans too`);
      if (/^(?:[\d.]+[a-z\u00b5]+)+$/.test(exception.metadata?.labels?.[TTL_LABEL] ?? ''))
        env.note(`the time to live of the exception ${exception.metadata?.name} starts again when it is applied`);
      const { any, all } = spec.conditions ?? {};
      return and(
        lifted.length === sources.length
          ? TRUE
          : isOfKinds(
              lifted.flatMap(({ kinds }) => kinds ?? []),
              env.matched,
            ),
        at(['spec', 'match'], () => translateBlock(spec.match, env)),
        // Autogen does not rewrite an exception, which reads the object as it is.
        translateConditions(
          { any: any?.length ? any : undefined, all },
          ['spec', 'conditions'],
          { ...env, autogen: false, matchDenies: false },
          true,
        ),
      );
    };
    const holds = at(['spec'], translate, document);
    return isFalse(holds) ? [] : [{ exception, holds }];
  });
}
