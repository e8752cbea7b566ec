import { MissingKeyError } from '../../jmespath/compile.ts';
import type { ClassicException, PodSecurityExclusion } from '../../policy/types.ts';
import { compileConditions } from './conditions/conditions.ts';
import type { Exception, Scope } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { requestWithRoles } from './variables/built-ins.ts';
import type { Context } from './variables/context.ts';
import { compileWildcards } from '../../values/text/wildcard.ts';
import { expiryByLabel } from '../expiry.ts';
import type { KindCompiler } from '../kind-compiler.ts';
import { checkExclusion } from './pod-security/exclusions.ts';
import { checkMatch } from './checks.ts';
import { compileBlock, namespacesOf } from './match.ts';
import { refuseRequester } from './refusals.ts';

export const classicExceptionCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['PolicyException'],
  compile: (value, location) => ({ exception: compileException(value as ClassicException, location) }),
};

const exclusions = new WeakMap<Exception, readonly PodSecurityExclusion[]>();

/** The Pod Security controls that the matching exceptions lift. */
export function exceptedControls({ exceptions }: Scope): PodSecurityExclusion[] {
  return exceptions.flatMap((exception) => exclusions.get(exception) ?? []);
}

function compileException({ metadata, spec }: ClassicException, location: SourceLocation): Exception {
  const at = location.at('spec');
  checkMatch(spec.match, at.at('match'));
  if (spec.background !== false) refuseRequester(spec.match, at.at('match'), () => 'Usage of user info is forbidden');
  spec.podSecurity?.forEach((exclusion, index) => checkExclusion(exclusion, at.at('podSecurity', index)));
  const lifted = spec.exceptions.map(({ policyName, ruleNames }, index) => {
    if (!policyName) at.at('exceptions', index, 'policyName').error('An exception requires a policy name');
    return { policyName, hasRule: compileWildcards(ruleNames) };
  });
  const references = lifted.map(({ policyName }) => policyName.split('/'));
  const inMatch = compileBlock(spec.match, at.at('match'), 'exception');
  const { any, all } = spec.conditions ?? {};
  const conditions =
    spec.conditions && compileConditions({ any: any?.length ? any : undefined, all }, at.at('conditions'), 'exception');
  const conditionsHold = (scope: Scope): boolean => {
    if (!conditions) return true;
    try {
      // A classic rule's precheck, which comes first, has left its context here.
      const context = scope.memo as Context;
      const lacksRoles = location.reads.roles && !scope.rule.reads.roles;
      return conditions(lacksRoles ? context.with('request', scope.shared(requestWithRoles)) : context).held;
    } catch (error) {
      if (error instanceof MissingKeyError) return false;
      throw error;
    }
  };
  const exception: Exception = {
    document: location.compilation.document,
    key: [metadata?.namespace, metadata?.name].filter(Boolean).join('/'),
    partial: Boolean(spec.podSecurity?.length),
    exempts: spec.podSecurity?.map(({ controlName }) => controlName) ?? [],
    reads: location.reads,
    expiresAt: expiryByLabel(location),
    policyNames: references.map((parts) => parts.at(-1) ?? ''),
    namespaces: references.every((parts) => parts.length > 1)
      ? references.map(([namespace = '']) => namespace)
      : namespacesOf(spec.match),
    names: (policy, rule) => {
      const name = policy.namespace ? `${policy.namespace}/${policy.name}` : policy.name;
      const isClassic = policy.kind === 'ClusterPolicy' || policy.kind === 'Policy';
      return isClassic && lifted.some(({ policyName, hasRule }) => policyName === name && hasRule(rule.name));
    },
    matches: (scope) =>
      (spec.background !== false || scope.request.trigger !== 'background') && inMatch(scope) && conditionsHold(scope),
    outcome: (matched) => {
      const keys = matched.map(({ key }) => key);
      return {
        status: 'skip',
        message: `rule is skipped due to policy exceptions ${keys.join(', ')}`,
        exceptions: keys,
      };
    },
  };
  exclusions.set(exception, spec.podSecurity ?? []);
  return exception;
}
