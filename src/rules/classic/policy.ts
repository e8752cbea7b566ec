import type { ClassicPolicy, ClassicRule } from '../../policy/types.ts';
import { tryRender } from './conditions/conditions.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import type { Scope } from '../../runtime/scope.ts';
import { Site } from '../../runtime/site.ts';
import { compileBuiltIns } from './variables/built-ins.ts';
import type { Context } from './variables/context.ts';
import { explained } from './variables/entries.ts';
import { compileString } from './variables/text.ts';
import { once } from '../../values/once.ts';
import { compileCelConditions } from '../cel/validate/classic.ts';
import type { KindCompiler } from '../kind-compiler.ts';
import { autogenFor, inAnyVersion } from './autogen.ts';
import { checkPolicy } from './checks.ts';
import { compileGate } from './gate.ts';
import { compileMatch, targetsOf } from './match.ts';
import type { RuleBody } from './rule-type.ts';
import { ruleTypes } from './rule-types.ts';

export const classicPolicyCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['ClusterPolicy', 'Policy'],
  compile: (value, site) => ({ policy: compilePolicy(value as ClassicPolicy, site) }),
};

function compilePolicy(policy: ClassicPolicy, site: Site): Policy {
  const { spec, metadata, kind = '' } = policy;
  checkPolicy(policy, site);
  const webhook = spec.webhookConfiguration;
  const conditions = webhook?.matchConditions;
  const isWanted =
    conditions && compileCelConditions(conditions, site.at('spec', 'webhookConfiguration', 'matchConditions'));
  const derive = autogenFor(policy);
  // A derived rule could only repeat the faults of its source, in places that the document does not have.
  const unreported = new Site({ ...site.compilation, diagnostics: [] });
  const written: Rule[] = [];
  const derived: Rule[] = [];
  for (const [index, source] of (spec.rules ?? []).entries()) {
    const bodies = compileRule(source, policy, site.at('spec', 'rules', index).forRule(), isWanted);
    written.push(...bodies.map(({ rule }) => rule));
    for (const autogen of derive(source)) {
      const [variant, at] = [inAnyVersion(autogen), unreported.at('spec', 'rules', index).forRule()];
      const compiled = once(() => compileRule(variant, policy, at, isWanted));
      derived.push(
        ...bodies.map(({ rule, operations }, body) => ({
          ...onFirstUse(rule, () => compiled()[body]?.rule as Rule),
          name: variant.name,
          autogen,
          targets: targetsOf(variant.match, at, operations),
        })),
      );
    }
  }
  return {
    kind,
    name: metadata?.name ?? metadata?.generateName ?? '',
    namespace: kind === 'Policy' ? metadata?.namespace || 'default' : undefined,
    document: site.compilation.document,
    language: 'classic',
    admission: spec.admission ?? true,
    background: spec.background ?? true,
    failurePolicy: webhook?.failurePolicy ?? spec.failurePolicy ?? 'Fail',
    stopAtFirst: spec.applyRules === 'One',
    warnsOnPass: spec.emitWarning ?? false,
    webhook: { timeoutSeconds: webhook?.timeoutSeconds ?? spec.webhookTimeoutSeconds, matchConditions: conditions },
    rules: [...written, ...derived],
  };
}

/** Most runs meet few of the Pod controllers, so a rule for them is compiled when a request first comes its way. */
function onFirstUse(source: Rule, compiled: () => Rule): Rule {
  return {
    ...source,
    matches: (scope) => compiled().matches(scope),
    precheck: (scope) => compiled().precheck?.(scope),
    run: (scope) => compiled().run(scope),
    properties: source.properties && ((scope) => compiled().properties?.(scope) ?? {}),
  };
}

/** One for each phase that it acts in, with the operations that it handles where it names none. */
function compileRule(
  rule: ClassicRule,
  policy: ClassicPolicy,
  site: Site,
  isWanted: ((scope: Scope) => boolean) | undefined,
): { rule: Rule; operations: RuleBody['operations'] }[] {
  const inMatch = compileMatch(rule, site);
  const builtIns = compileBuiltIns(site, rule.imageExtractors);
  const gate = compileGate(rule, site);
  // `memo` lets the preconditions, the exceptions and the rule share entries that were loaded.
  const contextOf = (scope: Scope): Context => (scope.memo ??= gate.enter(builtIns(scope))) as Context;
  const precheck: Rule['precheck'] = (scope) => {
    const context = contextOf(scope);
    return rule.preconditions && explained('failed to evaluate preconditions', () => gate.check(context));
  };
  const properties = rule.reportProperties && compileProperties(rule.reportProperties, site.at('reportProperties'));
  const bodies = ruleTypes.flatMap((compileBodies) => compileBodies(rule, policy, site));
  if (bodies.length === 0) site.error(`rule ${rule.name} holds nothing that can be carried out`);
  return bodies.map((body) => ({
    operations: body.operations,
    rule: {
      name: rule.name,
      phase: body.phase,
      path: site.path,
      autogen: undefined,
      reads: site.reads,
      targets: targetsOf(rule.match, site, body.operations),
      matches: isWanted ? (scope) => inMatch(scope) && isWanted(scope) : inMatch,
      precheck,
      run: (scope) => body.run(contextOf(scope)),
      actions: body.actions,
      allowExistingViolations: body.allowExistingViolations,
      properties: properties && ((scope) => properties(contextOf(scope))),
    },
  }));
}

function compileProperties(texts: Record<string, string>, site: Site): (context: Context) => Record<string, string> {
  const fields = Object.entries(texts).map(([key, text]) => ({ key, text, render: compileString(text, site.at(key)) }));
  return (context) =>
    Object.fromEntries(fields.map(({ key, text, render }) => [key, tryRender(render, context) ?? text]));
}
