// The compiler of ClusterPolicy and Policy. This file gives every rule its match, context and preconditions. The body
// of a rule, such as `validate`, is compiled by the folder of that name, which `rule-types.ts` lists.
import type { ClassicPolicy, ClassicRule } from '../../policy/types.ts';
import { tryRender } from './conditions/conditions.ts';
import type { Policy, Rule, Scope, Target } from '../../runtime/rule.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
import { compileBuiltIns } from './variables/built-ins.ts';
import type { Context } from './variables/context.ts';
import { explained } from './variables/entries.ts';
import { compileMessage } from './variables/text.ts';
import { messageOf } from '../../values/errors.ts';
import { compileCelConditions } from '../cel/validate/classic.ts';
import { nativeRequest } from '../native-request.ts';
import type { KindCompiler } from '../kind-compiler.ts';
import { compileActions, NO_ACTIONS } from './action.ts';
import { autogenFor, inAnyVersion } from './autogen.ts';
import { checkPolicy, deprecationsIn } from './checks.ts';
import { Deferred, onFirstUse } from './first-use.ts';
import { compilePreconditions } from './preconditions.ts';
import { compileMatch, matchesItsTargets, type Predicate, targetsOf, withoutExcluded } from './match.ts';
import type { RuleBody } from './rule-type.ts';
import { RULE_TYPES } from './rule-types.ts';

export const classicPolicyCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['ClusterPolicy', 'Policy'],
  compile: (value, location) => ({ policy: compilePolicy(value as ClassicPolicy, location) }),
};

function compilePolicy(given: ClassicPolicy, location: SourceLocation): Policy {
  // A rule that lacks a required field is broken, but the others still run.
  const rules = (given.spec.rules ?? []).map((rule) => ({ ...rule, name: rule.name ?? '', match: rule.match ?? {} }));
  const policy = { ...given, spec: { ...given.spec, rules } };
  const { spec, metadata, kind = '' } = policy;
  location.stage('checks', () => checkPolicy(policy, location));
  const webhook = spec.webhookConfiguration;
  const conditions = webhook?.matchConditions;
  const isWanted =
    conditions && compileCelConditions(conditions, location.at('spec', 'webhookConfiguration', 'matchConditions'));
  const derive = location.stage('autogen', () => autogenFor(policy));
  const variantsOf = (bodies: readonly CompiledRule[], autogen: ClassicRule, index: number): Rule[] => {
    const deferred = new Deferred(() => compileDerived(autogen, index, policy, location, isWanted));
    return bodies.map(({ rule, operations }, body) =>
      onFirstUse(rule, {
        autogen,
        targets: ruleTargets(inAnyVersion(autogen), operations),
        rules: deferred,
        index: body,
      }),
    );
  };
  const compiled = location.at('spec', 'rules').mapInParts(rules, (source, index) => {
    const place = location.at('spec', 'rules', index).forRule();
    return place.part(`rule ${source.name}`, () => {
      const own = compileRule(source, policy, place, isWanted);
      return {
        written: own.map(({ rule }) => rule),
        derived: derive(source).flatMap((autogen) => variantsOf(own, autogen, index)),
      };
    });
  });
  return {
    kind,
    name: metadata?.name ?? metadata?.generateName ?? '',
    namespace: kind === 'Policy' ? metadata?.namespace || 'default' : undefined,
    document: location.compilation.document,
    language: 'classic',
    admission: spec.admission ?? true,
    background: spec.background ?? true,
    failurePolicy: webhook?.failurePolicy ?? spec.failurePolicy ?? 'Fail',
    stopAtFirst: spec.applyRules === 'One',
    warnsOnPass: spec.emitWarning ?? false,
    annotatesAudit: rules.some(({ validate }) => validate?.cel?.auditAnnotations?.length),
    asksForNative: nativeRequest(
      policy,
      rules.some(({ validate }) => validate?.cel?.generate === true),
    ),
    webhook: { timeoutSeconds: webhook?.timeoutSeconds ?? spec.webhookTimeoutSeconds, matchConditions: conditions },
    deprecations: () => deprecationsIn(spec),
    rules: [...compiled.flatMap(({ written }) => written), ...compiled.flatMap(({ derived }) => derived)],
  };
}

function compileDerived(
  autogen: ClassicRule,
  index: number,
  policy: ClassicPolicy,
  { compilation }: SourceLocation,
  isWanted: Predicate | undefined,
): Rule[] {
  // A derived rule could only repeat the faults of its source, in places that the document does not have.
  const unreported = new SourceLocation({ ...compilation, diagnostics: [] }, ['spec', 'rules', index]);
  const bodies = unreported.part(`rule ${autogen.name}`, () =>
    compileRule(inAnyVersion(autogen), policy, unreported, isWanted),
  );
  return bodies.map(({ rule }) => rule);
}

interface CompiledRule {
  readonly rule: Rule;
  /** The rule handles these operations where its match block names none. */
  readonly operations: RuleBody['operations'];
}

/** Gives one rule for each phase that the written one acts in. */
function compileRule(
  rule: ClassicRule,
  policy: ClassicPolicy,
  location: SourceLocation,
  isWanted: Predicate | undefined,
): CompiledRule[] {
  try {
    const bodies = Object.values(RULE_TYPES).flatMap((compilers) =>
      compilers.flatMap((each) => each(rule, policy, location)),
    );
    if (bodies.length === 0) throw new Error(`rule ${rule.name} holds nothing that can be carried out`);
    return withMatch(rule, bodies, location, isWanted);
  } catch (error) {
    location.error(messageOf(error));
    const { name, match, exclude } = rule;
    return withMatch({ name, match, exclude }, [emptyBody(rule, policy)], location, isWanted);
  }
}

/** Stands in for a body that could not be compiled at all. The engine makes it an error. */
function emptyBody({ generate, mutate, validate }: ClassicRule, policy: ClassicPolicy): RuleBody {
  const mutating = mutate?.targets?.length ? 'mutateExisting' : 'mutate';
  return {
    phase: generate ? 'generate' : mutate ? mutating : 'validate',
    operations: ['CREATE', 'UPDATE'],
    ...(generate || mutate ? { actions: () => NO_ACTIONS } : compileActions(validate ?? {}, policy)),
    run: () => undefined,
  };
}

/** Adds what all types of rule share: the match, the context, the preconditions and the report's properties. */
function withMatch(
  rule: ClassicRule,
  bodies: readonly RuleBody[],
  location: SourceLocation,
  isWanted: Predicate | undefined,
): CompiledRule[] {
  const inMatch = compileMatch(rule, location);
  const builtIns = compileBuiltIns(location, rule.imageExtractors);
  const preconditions = compilePreconditions(rule, location);
  // `memo` lets the preconditions, the exceptions and the rule share entries that were loaded.
  const contextOf = (scope: Scope): Context => (scope.memo ??= preconditions.enter(builtIns(scope))) as Context;
  const precheck: Rule['precheck'] = (scope) => {
    const context = contextOf(scope);
    return rule.preconditions && explained('failed to evaluate preconditions', () => preconditions.check(context));
  };
  const properties = rule.reportProperties && compileProperties(rule.reportProperties, location.at('reportProperties'));
  return bodies.map((body) => ({
    operations: body.operations,
    rule: {
      name: rule.name,
      phase: body.phase,
      path: location.path,
      autogen: undefined,
      reads: location.reads,
      work: body.work,
      targets: ruleTargets(rule, body.operations),
      matches: isWanted ? (scope) => inMatch(scope) && isWanted(scope) : inMatch,
      matchesItsTargets: !isWanted && !location.settings.trace && matchesItsTargets(rule),
      precheck,
      run: (scope) => body.run(contextOf(scope)),
      shortcut: rule.preconditions || properties || location.settings.trace ? undefined : body.shortcut,
      actions: body.actions,
      audits: body.audits,
      pins: body.pins,
      allowExistingViolations: body.allowExistingViolations,
      properties: properties && ((scope) => properties(contextOf(scope))),
    },
  }));
}

function ruleTargets(rule: ClassicRule, byDefault: RuleBody['operations']): readonly Target[] {
  const targets = targetsOf(rule.match, byDefault);
  // A generate rule must also see the requests by which a trigger stops matching.
  return rule.generate ? targets : withoutExcluded(targets, rule.exclude);
}

function compileProperties(
  texts: Record<string, string>,
  location: SourceLocation,
): (context: Context) => Record<string, string> {
  const fields = Object.entries(texts).map(([key, text]) => ({
    key,
    text,
    render: compileMessage(text, location.at(key)),
  }));
  return (context) =>
    Object.fromEntries(fields.map(({ key, text, render }) => [key, tryRender(render, context) ?? text]));
}
