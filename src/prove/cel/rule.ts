// The rules that are written in CEL: a ValidatingPolicy, a native policy under a binding, and `validate.cel`.
import { lenientOrValueLibrary } from '../../cel/index.ts';
import type { Document } from '../../policy/document.ts';
import { dropNulls } from '../../policy/drop-nulls.ts';
import type {
  AuditAnnotation,
  CelException,
  ClassicRule,
  MatchResources,
  NamedExpression,
  ParamKind,
  ParamRef,
} from '../../policy/types.ts';
import { kubernetesEnvironment, kyvernoEnvironment } from '../../rules/cel/environments.ts';
import { expiryOf, TTL_LABEL } from '../../rules/expiry.ts';
import type { Exception, Policy, Rule, Scope as EngineScope } from '../../runtime/rule.ts';
import { type JsonPath, valueAt } from '../../values/json.ts';
import { FAIL, PASS, SKIP } from '../classic/validate.ts';
import { all, and, any, choice, FALSE, TRUE } from '../logic/formula.ts';
import { afterErrors, listOf, single } from '../logic/lists.ts';
import { probed, Unsupported, within } from '../logic/place.ts';
import type { Cases, Formula, Place, Probe } from '../logic/types.ts';
import {
  bind,
  boolean,
  NOW,
  branch,
  choose,
  constant,
  ERROR,
  failure,
  holds,
  is,
  isConstant,
  isError,
  known,
  mapOf,
  memoize,
  NULL,
  only,
  typeOf,
} from '../logic/value.ts';
import { admissionOf, isForNamespace, judged, type UnknownRequest, withCompleteTemplate } from '../requests/request.ts';
import { evaluateSource, type SymbolicScope } from './expression.ts';
import { constraintsHold } from './match.ts';

interface Spec {
  readonly matchConstraints?: MatchResources;
  readonly matchConditions?: readonly NamedExpression[];
  readonly variables?: readonly NamedExpression[];
  readonly validations?: readonly { expression: string }[];
  readonly auditAnnotations?: readonly AuditAnnotation[];
  readonly paramKind?: ParamKind;
}

/** The expressions of one policy read these. */
interface Inputs {
  readonly policy: Policy;
  readonly request: UnknownRequest;
  readonly variables?: Spec['variables'];
  /** The place of the object that has `variables`. */
  readonly place: Place;
  readonly params?: Cases;
  readonly exceptions?: Cases;
  readonly probe?: Probe | undefined;
}

/** Gives a function that translates any expression of the policy. Each variable is translated at most once. */
function translator({
  policy,
  request,
  variables = [],
  place,
  params = NULL,
  exceptions,
}: Inputs): (source: string, at: Place) => Cases {
  const isKyverno = policy.language === 'cel';
  const isConfined = Boolean(policy.namespace);
  const environment = isKyverno ? kyvernoEnvironment(isConfined) : kubernetesEnvironment(lenientOrValueLibrary);
  const inputs: Record<string, () => Cases | undefined> = {
    object: () => only(request.object),
    oldObject: () => only(request.oldObject),
    request: () => only(admissionOf(request)),
    params: () => params,
    exceptions: () => exceptions,
    namespaceObject: () => {
      if (isForNamespace(request)) return isKyverno ? only(judged(request)) : NULL;
      return request.row.namespaced ? request.lookups.namespace(request.namespace) : NULL;
    },
  };
  const valueOf: SymbolicScope['valueOf'] = memoize((name: string) => {
    const index = variables.findLastIndex((variable) => `variables.${variable.name}` === name);
    const variable = variables[index];
    if (variable) return translate(variable.expression, within(place, 'variables', index, 'expression'));
    return Object.hasOwn(inputs, name) ? inputs[name]?.() : undefined;
  });
  if (new Set(variables.map(({ name }) => name)).size < variables.length)
    throw new Unsupported(within(place, 'variables'), 'two variables of one name');
  const translate = (source: string, at: Place): Cases =>
    evaluateSource(source, { valueOf, environment, lookups: isConfined ? undefined : request.lookups, place: at });
  return translate;
}

type Translate = ReturnType<typeof translator>;

/** Each is true, false or an error. */
function tests(
  list: readonly { expression: string }[] = [],
  translate: Translate,
  place: Place,
  probe?: Probe,
): Cases[] {
  return list.map(({ expression }, index) => {
    const value = translate(expression, within(place, index, 'expression'));
    return probed(
      branch(value, (shape) => (typeOf(shape) === 'boolean' ? only(shape) : ERROR)),
      within(place, index),
      probe,
    );
  });
}

/** Holds when all do. One that is false decides even if another has an error. */
function allHold(conditions: readonly Cases[]): Cases {
  const isReached = conditions.reduceRight(
    (later, each) => any([isError(each, 'probe'), and(-is(each, false), later)]),
    FALSE,
  );
  const decided = (): Cases =>
    choose(
      any(conditions.map((each) => is(each, false))),
      () => known(false),
      () => afterErrors(conditions, () => known(true)),
    );
  return choose(isReached, () => failure('probe'), decided);
}

/** The first validation that does not hold decides. An error that will be ignored does not hide a later failure. */
function validate(validations: readonly Cases[], annotations: readonly Cases[], skipsErrors: boolean): Cases {
  const isBadAnnotation = any(
    annotations.map((value) => holds(value, (shape) => typeOf(shape) !== 'string' && !isConstant(shape, null))),
  );
  const outcome = validations.reduceRight(
    (later, validation) =>
      branch(validation, (shape) => {
        if (shape.kind !== 'error') return isConstant(shape, true) ? later : FAIL;
        return skipsErrors && shape.cause !== 'probe'
          ? choose(
              is(later, 'fail'),
              () => FAIL,
              () => ERROR,
            )
          : only(shape);
      }),
    PASS,
  );
  return bind(outcome, (shape) =>
    isConstant(shape, 'pass')
      ? choose(
          isBadAnnotation,
          () => ERROR,
          () => PASS,
        )
      : only(shape),
  );
}

function run(
  spec: Spec,
  inputs: Inputs,
  paths: { conditions: Place; validations: Place },
  skipsErrors: boolean,
): Cases {
  const translate = translator({ ...inputs, variables: spec.variables });
  const applies = allHold(tests(spec.matchConditions, translate, paths.conditions, inputs.probe));
  return branch(applies, (held) => {
    if (held.kind === 'error')
      return skipsErrors && inputs.policy.language === 'cel' && held.cause !== 'probe' ? SKIP : only(held);
    if (isConstant(held, false)) return SKIP;
    const annotations = (spec.auditAnnotations ?? []).map(({ valueExpression }, at) =>
      translate(valueExpression, within(inputs.place, 'auditAnnotations', at)),
    );
    return validate(tests(spec.validations, translate, paths.validations, inputs.probe), annotations, skipsErrors);
  });
}

function withParams(
  kind: ParamKind | undefined,
  ref: ParamRef | undefined,
  { request, place, policy }: Inputs,
  next: (params: Cases) => Cases,
): Cases {
  if (!kind || !ref) return next(NULL);
  const row = request.lookups.rowOf(kind.apiVersion ?? '', { kind: kind.kind ?? '' });
  if (!row || !ref.name || policy.namespace)
    throw new Unsupported(
      within(place, 'paramKind'),
      row ? 'params that are chosen by a selector or a namespace' : 'params of a kind with no CRD',
    );
  if (row.namespaced ? !ref.namespace && !request.row.namespaced : ref.namespace) return ERROR;
  const namespace = ref.namespace || !row.namespaced ? constant(ref.namespace ?? '') : request.namespace;
  return branch(request.lookups.get(row, namespace, constant(ref.name)), (found) =>
    found.kind !== 'absent' ? next(only(found)) : ref.parameterNotFoundAction === 'Allow' ? PASS : ERROR,
  );
}

export function webhookConditionsHold(
  conditions: readonly NamedExpression[] | undefined,
  request: UnknownRequest,
  policy: Policy,
): Cases {
  if (!conditions) return known(true);
  const place = { document: policy.document, path: ['spec', 'webhookConfiguration', 'matchConditions'] };
  return allHold(tests(conditions, translator({ policy, request, place }), place));
}

/** In `validate.cel`, an error in an expression is a failure. */
export function classicCelOutcome(
  rule: ClassicRule,
  policy: Policy,
  request: UnknownRequest,
  rulePlace: Place,
  probe?: Probe,
): Cases {
  const cel = rule.validate?.cel ?? {};
  const place = within(rulePlace, 'validate', 'cel');
  const inputs = { policy, request, place, probe };
  const spec = { ...cel, validations: cel.expressions, matchConditions: rule.celPreconditions };
  const paths = { conditions: within(rulePlace, 'celPreconditions'), validations: within(place, 'expressions') };
  return withParams(cel.paramKind, cel.paramRef, inputs, (params) =>
    branch(run(spec, { ...inputs, params }, paths, false), (shape) =>
      shape.kind === 'error' && shape.cause !== 'probe' ? FAIL : only(shape),
    ),
  );
}

function pathsIn(place: Place): { conditions: Place; validations: Place } {
  return { conditions: within(place, 'matchConditions'), validations: within(place, 'validations') };
}

function specAt<T>(document: Document, path: JsonPath = ['spec']): T {
  return valueAt(dropNulls(document.value), path) as T;
}

export function nativeOutcome(policy: Policy, rule: Rule, request: UnknownRequest, probe?: Probe): Cases {
  const spec = specAt<Spec>(policy.document);
  const place = { document: policy.document, path: ['spec'] };
  const name = rule.properties?.(undefined as unknown as EngineScope)['binding'];
  const bindings = (policy.bindings ?? []).filter(({ value }) => (value.metadata?.name ?? '') === name);
  if (bindings.length > 1) throw new Unsupported(place, 'two bindings of one name');
  const binding = bindings[0] && specAt<{ matchResources?: MatchResources; paramRef?: ParamRef }>(bindings[0]);
  const resourceRules = spec.matchConstraints?.resourceRules?.map((each) =>
    each.operations?.length ? each : { ...each, operations: ['*'] },
  );
  const matches = and(
    constraintsHold({ ...spec.matchConstraints, resourceRules }, request),
    constraintsHold(binding?.matchResources, request),
  );
  const inputs = { policy, request, place, probe };
  const outcome = (): Cases =>
    withParams(spec.paramKind, binding?.paramRef, inputs, (params) =>
      run(spec, { ...inputs, params }, pathsIn(place), policy.failurePolicy === 'Ignore'),
    );
  return choose(matches, outcome, () => SKIP);
}

export function validatingOutcome(
  policy: Policy,
  rule: Rule,
  exceptions: readonly Exception[],
  request: UnknownRequest,
  probe?: Probe,
): Cases {
  const place = { document: policy.document, path: ['spec'] };
  const [family, derived] = Object.entries(rule.autogen ?? {})[0] ?? [];
  const spec = derived ? (valueAt(derived, ['spec']) as Spec) : specAt<Spec>(policy.document);
  return choose(
    constraintsHold(spec.matchConstraints, request),
    () => {
      if (family === 'custom') throw new Unsupported(within(place, 'autogen'), 'autogen for a custom workload');
      const matched = exceptions.map((exception) => ({ exception, held: exceptionHolds(exception, policy, request) }));
      const allowed = (field: 'images' | 'allowedValues'): Cases =>
        only(
          listOf(
            matched.flatMap(({ exception, held }) =>
              (specAt<CelException['spec']>(exception.document)[field] ?? []).flatMap((value) =>
                single(known(value), is(held, true)),
              ),
            ),
          ),
        );
      const lists = only(mapOf({ allowedImages: allowed('images'), allowedValues: allowed('allowedValues') }));
      const inputs = {
        policy,
        request: derived ? withCompleteTemplate(request) : request,
        place,
        probe,
        exceptions: lists,
      };
      const isExempt = any(matched.map(({ exception, held }) => (exception.partial ? FALSE : is(held, true))));
      return afterErrors(
        matched.map(({ held }) => held),
        () =>
          choose(
            isExempt,
            () => SKIP,
            () => run(spec, inputs, pathsIn(place), policy.failurePolicy === 'Ignore'),
          ),
      );
    },
    () => SKIP,
  );
}

function exceptionHolds(exception: Exception, policy: Policy, request: UnknownRequest): Cases {
  const spec = specAt<CelException['spec']>(exception.document);
  const place = { document: exception.document, path: ['spec'] };
  const translate = translator({ policy, request, place });
  const selects = allHold(tests(spec.matchConditions, translate, within(place, 'matchConditions')));
  const isControlled = all(
    tests(spec.validations, translate, within(place, 'validations')).map((held) => is(held, true)),
  );
  const held = branch(selects, (shape) => {
    if (shape.kind === 'error') return policy.failurePolicy === 'Ignore' ? known(false) : only(shape);
    return boolean(isConstant(shape, true) ? isControlled : FALSE);
  });
  return choose(
    isCurrent(exception),
    () => held,
    () => known(false),
  );
}

/** A proof holds at any time, before an exception expires and after. */
export function isCurrent({ expiresAt, document }: Exception): Formula {
  const place = { document, path: [], construct: 'an exception that will expire' };
  const ttl = document.value.metadata?.labels?.[TTL_LABEL];
  // A time to live such as `12h` starts only when the exception is stored, so a file does not say when it ends.
  const isLiving =
    ttl !== undefined && expiryOf(String(ttl), Infinity) === Infinity ? choice(`within ${ttl}`, place) : TRUE;
  if (expiresAt === undefined) return isLiving;
  return expiresAt < NOW ? FALSE : and(isLiving, choice(`before ${expiresAt}`, place));
}
