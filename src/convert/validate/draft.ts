// This folder translates validate rules. This file makes a draft that suits both targets, and write.ts or
// native/write.ts turns it into a policy.
import { OPERATIONS } from '../../kube/admission.ts';
import type { ActionOverride, MatchResources, Validate } from '../../policy/types.ts';
import { enforcementOf } from '../../rules/classic/action.ts';
import { and, binary, choose, FALSE, isFalse, isTrue, not, or, TRUE } from '../cel/logic.ts';
import { matchesAnyWildcard } from '../cel/text.ts';
import { type Cel, literal, named } from '../cel/tree.ts';
import { failurePolicyOf, splitConditions } from '../manifest.ts';
import { selects, translateBlock } from '../match/filter.ts';
import { type NamedCondition, translateSelection } from '../match/selection.ts';
import { at, attempt, refuse } from '../refusal.ts';
import { translatePreconditions } from '../rule/preconditions.ts';
import type { Environment } from '../rule/environment.ts';
import { type Exemption, exemptionsOf, refuseIfExpiring } from '../rule/exceptions.ts';
import { isAboutNamespace, namespaceLabels, namespaceOf, objectOf, operationOf } from '../rule/request.ts';
import { environmentOf, type ConversionSettings, objectName, type Unit } from '../rule/unit.ts';
import { fieldAt } from '../value/sequence.ts';
import { addSamples } from '../value/value.ts';
import { type ValidationEntry, translateChecks } from './checks.ts';
import { isErrorWithout, isNeverTrueWithout, type Needs } from './missing.ts';
import { translatePodSecurity } from './pod-security.ts';
import { keepCel, keepConditions } from './written-cel.ts';

/** A validate rule with one action, ready to be written as either target. */
export interface ValidationDraft {
  readonly unit: Unit;
  readonly name: string;
  readonly env: Environment;
  readonly enforces: boolean;
  readonly constraints: MatchResources;
  readonly conditions: readonly NamedCondition[];
  readonly checks: readonly ValidationEntry[];
  readonly annotations: readonly { readonly key: string; readonly value: Cel }[];
  /** The exceptions that lift the whole rule. */
  readonly exemptions: readonly Exemption[];
}

const MISSING_FIELD = 'A field that this policy reads is missing, or has a value that it cannot use.';

type Body = Pick<ValidationDraft, 'conditions' | 'checks' | 'annotations' | 'exemptions'>;

/** Returns one draft, or two for a rule whose action depends on the namespace. */
export function draftValidation(unit: Unit, validate: Validate, settings: ConversionSettings): ValidationDraft[] {
  if (validate.manifests) refuse('validate.manifests, which has no CEL form', [...unit.path, 'validate', 'manifests']);
  const { env: plain, matchedKinds } = environmentOf(unit, OPERATIONS, settings);
  const widest = { ...plain, matchDenies: true };
  const errorDenies = failurePolicyOf(unit.policy) !== 'Ignore';
  const canFail = (operation: Environment['operations'][number]): boolean => {
    const body = attempt(() =>
      translateBody(unit, validate, { ...widest, operations: [operation], note: () => {} }, settings),
    );
    return !body || !isFalse(failure(body)) || (errorDenies && !isTrue(isDefined(body)));
  };
  const operations = widest.operations.filter(canFail);
  const env = { ...widest, operations: operations.length > 0 ? operations : widest.operations };
  if (env.operations.length === 0) refuse('a match that no request can meet', [...unit.path, 'match']);
  const { constraints, conditions } = translateSelection(unit.rule, matchedKinds, unit.path, env);
  const body = translateBody(unit, validate, env, settings);
  const enforced = isEnforced(unit, validate, env);
  return [true, false].flatMap((enforces) => {
    const applies = enforces ? enforced : not(enforced);
    if (isFalse(applies)) return [];
    const excuses = enforces && !validate.cel && (validate.allowExistingViolations ?? true);
    const excused = excuses ? violatedBefore(unit, validate, env, settings) : FALSE;
    const excusing = { ...body, checks: body.checks.map((check) => ({ ...check, holds: or(check.holds, excused) })) };
    const where = [...conditions, { name: enforces ? 'enforced-here' : 'audited-here', holds: applies }];
    const whole = { ...excusing, conditions: [...where, ...body.conditions] };
    return {
      ...(errorDenies ? withPresenceChecks(whole) : whole),
      unit,
      env,
      enforces,
      constraints,
      name: isTrue(applies) || enforces ? unit.name : objectName(unit.name, 'audit'),
    };
  });
}

function failure({ conditions, checks }: Body): Cel {
  return and(...conditions.map(({ holds }) => holds), or(...checks.map(({ holds }) => not(holds))));
}

/** Holds unless the classic rule would give an error for a missing key. */
function isDefined({ conditions, checks }: Body): Cel {
  const applies = and(...conditions.map(({ holds }) => holds));
  const defined = (parts: readonly { needs?: Needs | undefined }[]): Cel =>
    and(...parts.map(({ needs }) => needs?.defined ?? TRUE));
  return and(defined(conditions), or(not(applies), defined(checks)));
}

/** Adds a validation for each missing key that CEL would not fail on by itself. */
function withPresenceChecks(body: Body): Body {
  const { guard } = splitConditions(body.conditions);
  const unsafe = body.conditions.filter(({ holds, needs }) => {
    const needsVariables = !isTrue(splitConditions([{ name: '', holds }]).guard);
    return needs && needs.reads.length > 0 && (needsVariables || !isErrorWithout(holds, needs));
  });
  const missing = [
    ...unsafe.map(({ needs }) => needs),
    ...body.checks.flatMap(({ holds, needs }) =>
      needs && !isNeverTrueWithout(or(not(guard), holds), needs) ? needs : [],
    ),
  ];
  const holds = and(...missing.map((needs) => needs?.defined ?? TRUE));
  return {
    ...body,
    conditions: body.conditions.map((each) =>
      unsafe.includes(each) ? { ...each, holds: or(not(each.needs?.defined ?? TRUE), each.holds) } : each,
    ),
    checks: isTrue(holds) ? body.checks : [{ holds, message: literal(MISSING_FIELD) }, ...body.checks],
  };
}

function translateBody(unit: Unit, validate: Validate, outer: Environment, settings: ConversionSettings): Body {
  const { rule, path } = unit;
  const { env, conditions } = translatePreconditions(unit, outer);
  const place = [...path, 'validate'];
  const message = validate.message || (validate.cel ? '' : `rule ${rule.name} failed`);
  const all = exemptionsOf(unit, settings.exceptions, env);
  const exemptions = all.filter(({ exception }) => !exception.spec.podSecurity?.length);
  return at(place, () => {
    if (validate.cel) {
      const { checks, rewrite } = keepCel(validate.cel, message, env);
      const annotations = (validate.cel.auditAnnotations ?? []).map(({ key, valueExpression }) => ({
        key,
        value: rewrite(valueExpression),
      }));
      return {
        conditions: [...conditions, ...keepConditions(rule.celPreconditions, rewrite)],
        checks,
        annotations,
        exemptions,
      };
    }
    if (!validate.podSecurity)
      return { conditions, checks: translateChecks(validate, message, place, env), annotations: [], exemptions };
    all.filter((each) => !exemptions.includes(each)).forEach(refuseIfExpiring);
    const excepted = all.flatMap(({ exception, holds }) =>
      (exception.spec.podSecurity ?? []).map((each) => ({ ...each, holds })),
    );
    const isStored = binary(operationOf(env).get, '!=', literal('DELETE'));
    const checks = translatePodSecurity(validate.podSecurity, excepted, env);
    return {
      conditions: [
        ...conditions,
        ...(env.operations.includes('DELETE') ? [{ name: 'not-deleted', holds: isStored }] : []),
      ],
      checks,
      annotations: [],
      exemptions,
    };
  });
}

/** Under `allowExistingViolations`, an update is let through if the object broke the rule before it. */
function violatedBefore(unit: Unit, validate: Validate, current: Environment, settings: ConversionSettings): Cel {
  if (!current.operations.includes('UPDATE')) return FALSE;
  const env: Environment = { ...current, asOld: true, operations: ['CREATE'], note: () => {} };
  const matches = and(translateBlock(unit.rule.match, env, true), not(translateBlock(unit.rule.exclude, env)));
  // If the rule cannot be translated for a creation, the old object cannot have violated it.
  const body = isFalse(matches) ? undefined : attempt(() => translateBody(unit, validate, env, settings));
  const violated = and(
    binary(operationOf(current).get, '==', literal('UPDATE')),
    matches,
    body ? and(isDefined(body), failure(body)) : FALSE,
  );
  return isFalse(violated) ? FALSE : named('alreadyViolated', violated);
}

function isEnforced({ policy }: Unit, validate: Validate, env: Environment): Cel {
  const { enforces, overrides } = enforcementOf(validate, policy);
  const applies = ({ namespaces, namespaceSelector }: ActionOverride): Cel => {
    const metadata = fieldAt(objectOf(env, 'judged', true), ['metadata']);
    addSamples(fieldAt(metadata, ['namespace']), namespaces ?? []);
    const isSelected =
      namespaceSelector &&
      choose(
        isAboutNamespace(env),
        selects(namespaceSelector, fieldAt(metadata, ['labels'])),
        selects(namespaceSelector, namespaceLabels(env)),
      );
    return and(namespaces ? matchesAnyWildcard(namespaceOf(env), namespaces) : TRUE, isSelected ?? TRUE);
  };
  return overrides.reduceRight((rest, each) => choose(applies(each), literal(each.enforces), rest), literal(enforces));
}
