import type { ClassicPolicy, ClassicRule } from '../../policy/types.ts';
import { tryRender } from '../../runtime/conditions/conditions.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import type { Scope } from '../../runtime/scope.ts';
import { Site } from '../../runtime/site.ts';
import { compileBuiltIns } from '../../runtime/variables/built-ins.ts';
import type { Context } from '../../runtime/variables/context.ts';
import { explained } from '../../runtime/variables/entries.ts';
import { compileString } from '../../runtime/variables/text.ts';
import { compileCelConditions } from '../cel-validate/classic.ts';
import type { KindCompiler } from '../kind-compiler.ts';
import { autogenFor, inAnyVersion } from './autogen.ts';
import { checkPolicy } from './checks.ts';
import { compileGate } from './gate.ts';
import { compileMatch, targetsOf } from './match.ts';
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
  const sources = spec.rules ?? [];
  const written = sources.flatMap((rule, index) =>
    compileRule(rule, policy, site.at('spec', 'rules', index), isWanted),
  );
  // A derived rule could only repeat the faults of its source, in places that the document does not have.
  const unreported = new Site({ ...site.compilation, diagnostics: [] });
  const derive = autogenFor(policy);
  const derived = sources.flatMap((source, index) =>
    derive(source).flatMap((autogen) =>
      compileRule(inAnyVersion(autogen), policy, unreported.at('spec', 'rules', index), isWanted).map((rule) => ({
        ...rule,
        autogen,
      })),
    ),
  );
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

function compileRule(
  rule: ClassicRule,
  policy: ClassicPolicy,
  site: Site,
  isWanted: ((scope: Scope) => boolean) | undefined,
): Rule[] {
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
    name: rule.name,
    phase: body.phase,
    path: site.path,
    autogen: undefined,
    targets: targetsOf(rule.match, site, body.operations),
    matches: isWanted ? (scope) => inMatch(scope) && isWanted(scope) : inMatch,
    precheck,
    run: (scope) => body.run(contextOf(scope)),
    actions: body.actions,
    allowExistingViolations: body.allowExistingViolations,
    properties: properties && ((scope) => properties(contextOf(scope))),
  }));
}

function compileProperties(texts: Record<string, string>, site: Site): (context: Context) => Record<string, string> {
  const fields = Object.entries(texts).map(([key, text]) => ({ key, text, render: compileString(text, site.at(key)) }));
  return (context) =>
    Object.fromEntries(fields.map(({ key, text, render }) => [key, tryRender(render, context) ?? text]));
}
