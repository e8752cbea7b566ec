// A classic rule: its match, preconditions, exceptions and body, in the engine's order.
import { dropNulls } from '../../policy/drop-nulls.ts';
import type { ClassicException, ClassicPolicy, ClassicRule, Validate } from '../../policy/types.ts';
import { enforcementOf } from '../../rules/classic/action.ts';
import { inAnyVersion } from '../../rules/classic/autogen.ts';
import type { Exception, Policy, Rule } from '../../runtime/rule.ts';
import { valueAt } from '../../values/json.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { classicCelOutcome, isCurrent, webhookConditionsHold } from '../cel/rule.ts';
import { and, any, FALSE, ifElse, TRUE, truth } from '../logic/formula.ts';
import { afterErrors } from '../logic/lists.ts';
import { Unsupported, within } from '../logic/place.ts';
import { matchesAnyGlob } from '../logic/text.ts';
import type { Cases, Formula, Place, Probe } from '../logic/types.ts';
import { bind, boolean, branch, choose, is, isConstant, known, memoize, only } from '../logic/value.ts';
import { creationOfOldObject, type UnknownRequest, withCompleteTemplate } from '../requests/request.ts';
import { isSelected } from '../requests/selectors.ts';
import { conditionsHold } from './conditions.ts';
import { builtIns, withEntries } from './context.ts';
import { blockHolds, namespaceLabels, namespaceOf } from './match.ts';
import { type SymbolicExclusion, podSecurityOutcome } from './pod-security.ts';
import { check, SKIP } from './validate.ts';
import type { SymbolicContext } from './variables.ts';

const texts = new WeakMap<object, object>();

/** Gives the document as the engine reads it, without its nulls. */
function textOf<T extends object>({ document }: Policy | Exception): T {
  if (!texts.has(document)) texts.set(document, dropNulls(document.value));
  return texts.get(document) as T;
}

/** Gives `pass`, `fail`, `skip` or an error. A rule that does not match is a skip. */
export function classicOutcome(
  policy: Policy,
  rule: Rule,
  exceptions: readonly Exception[],
  request: UnknownRequest,
  probe?: Probe,
): Cases {
  const text = textOf<ClassicPolicy>(policy);
  const source = rule.autogen ? inAnyVersion(rule.autogen as ClassicRule) : (valueAt(text, rule.path) as ClassicRule);
  const place: Place = { document: policy.document, path: rule.path };
  const { validate } = source;
  if (!validate) throw new Unsupported(place, 'a rule of this type');
  const confinedTo = policy.namespace;

  /** Runs `next` if the rule matches and its preconditions hold. */
  const ifApplies = (sent: UnknownRequest, next: (context: SymbolicContext) => Cases): Cases => {
    const matches = and(blockHolds(source.match, sent), source.exclude ? -blockHolds(source.exclude, sent) : TRUE);
    return choose(
      matches,
      () => {
        const seen = rule.autogen ? withCompleteTemplate(sent) : sent;
        const context = withEntries(
          builtIns(seen, source, place, sent === request ? probe : undefined),
          source.context,
          place,
          confinedTo,
        );
        const onlyIf = (held: Cases, then: () => Cases): Cases =>
          bind(held, (shape) => (isConstant(shape, true) ? then() : SKIP));
        return onlyIf(webhookConditionsHold(text.spec.webhookConfiguration?.matchConditions, sent, policy), () =>
          onlyIf(conditionsHold(source.preconditions, context, within(place, 'preconditions')), () => next(context)),
        );
      },
      () => SKIP,
    );
  };
  const run = (context: SymbolicContext, excepted: readonly SymbolicExclusion[]): Cases => {
    const at = within(place, 'validate');
    if (validate.podSecurity)
      return podSecurityOutcome(validate.podSecurity, context.request, excepted, within(at, 'podSecurity'));
    if (validate.cel) return classicCelOutcome(source, policy, context.request, place, context.probe);
    if (validate.manifests) throw new Unsupported(within(at, 'manifests'), 'a signed manifest');
    return check(validate, context, { place: at, depth: 0, confinedTo });
  };
  return ifApplies(request, (context) => {
    const matched = exceptions.map((exception) => ({ exception, held: exceptionHolds(exception, request, context) }));
    const excepted = matched.flatMap(({ exception, held }) =>
      (textOf<ClassicException>(exception).spec.podSecurity ?? []).map((exclusion) => ({
        ...exclusion,
        when: is(held, true),
      })),
    );
    const isExempt = any(matched.map(({ exception, held }) => (exception.partial ? FALSE : is(held, true))));
    const failedBefore = memoize(() => {
      const isExcusable = excusesExisting(rule, request) ? isEnforced(validate, text, request) : FALSE;
      return isExcusable === FALSE
        ? FALSE
        : and(
            isExcusable,
            is(
              ifApplies(creationOfOldObject(request), (old) => run(old, excepted)),
              'fail',
            ),
          );
    });
    const outcome = (): Cases =>
      bind(run(context, excepted), (shape) =>
        isConstant(shape, 'fail')
          ? choose(
              failedBefore(undefined),
              () => SKIP,
              () => only(shape),
            )
          : only(shape),
      );
    return afterErrors(
      matched.map(({ held }) => held),
      () => choose(isExempt, () => SKIP, outcome),
    );
  });
}

function exceptionHolds(exception: Exception, request: UnknownRequest, context: SymbolicContext): Cases {
  const { spec } = textOf<ClassicException>(exception);
  const conditions = { any: spec.conditions?.any?.length ? spec.conditions.any : undefined, all: spec.conditions?.all };
  const place = { document: exception.document, path: ['spec', 'conditions'] };
  const held = (): Cases =>
    branch(conditionsHold(conditions, { ...context, probe: undefined }, place), (shape) =>
      shape.kind === 'error' && shape.cause === 'missing' ? known(false) : only(shape),
    );
  return choose(and(isCurrent(exception), blockHolds(spec.match, request)), held, () => boolean(FALSE));
}

/** An enforced rule lets an update through if the old object failed it too. */
function excusesExisting({ allowExistingViolations, targets }: Rule, { operation, row }: UnknownRequest): boolean {
  const kind = row.bodyKind?.kind ?? row.kind;
  const judgesCreation =
    !row.subresource ||
    targets.some((target) => matchWildcard(target.subresource, '') && matchWildcard(target.kind, kind));
  return operation === 'UPDATE' && Boolean(allowExistingViolations) && judgesCreation;
}

function isEnforced(validate: Validate, policy: ClassicPolicy, request: UnknownRequest): Formula {
  const { enforces, overrides } = enforcementOf(validate, policy);
  return overrides.reduceRight((otherwise, { namespaces, namespaceSelector, ...override }) => {
    const applies = and(
      namespaces ? matchesAnyGlob(namespaceOf(request), namespaces) : TRUE,
      namespaceSelector ? isSelected(namespaceSelector, namespaceLabels(request)) : TRUE,
    );
    return ifElse(applies, truth(override.enforces), otherwise);
  }, truth(enforces));
}
