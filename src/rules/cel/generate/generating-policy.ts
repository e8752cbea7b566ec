// A GeneratingPolicy. Its expressions, such as `generator.Apply("shop", [secret])`, and its templates list the resources
// that a trigger should have. It writes nothing: the generate controller does that.
import type { GeneratingPolicy } from '../../../policy/types.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { generateRights, type GenerateWork } from '../../../runtime/work.ts';
import { once } from '../../../values/once.ts';
import { compileAnnotations } from '../annotations.ts';
import { allOf, compileEach } from '../conditions.ts';
import { compileMatchConstraints } from '../constraints.ts';
import { kyvernoEnvironment, withMixedLiterals } from '../environments.ts';
import { Expressions } from '../expressions.ts';
import { evaluationError, faultOf } from '../faults.ts';
import { bothScopes, describePolicy, isNamespaced, KYVERNO_GROUP, REPORT_ONLY } from '../policy.ts';
import type { Generation } from '../run.ts';
import { suitsWebhook } from '../webhook.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { clusterGeneratorLibrary, namespacedGeneratorLibrary } from './generator.ts';
import { finishResources } from './resources.ts';
import { compileTemplate } from './template.ts';
import { type WrittenType, WrittenTypes } from './types.ts';

/** `thyra migrate` writes it, as `ClusterPolicy/NAME/RULE,RULE` or `Policy/NAME/RULE`. */
const MIGRATED_FROM = 'thyra.io/migrated-from';
/** The kind's spec has no field for this. */
const FAILURE_POLICY = 'thyra.io/failure-policy';

export const generatingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('GeneratingPolicy'),
  compile(value, root) {
    const policy = value as GeneratingPolicy;
    const { spec } = policy;
    const location = root.at('spec');
    const namespaced = isNamespaced(location);
    const library = namespaced ? namespacedGeneratorLibrary : clusterGeneratorLibrary;
    // Resources are written as literals, whose fields are of every type.
    const environment = withMixedLiterals(kyvernoEnvironment(namespaced, library));
    const expressions = new Expressions(environment, location, { variables: spec.variables, namespaced });
    const conditions = compileEach(expressions, spec.matchConditions, location.at('matchConditions'));
    const applies = allOf(conditions);
    const suitable = (_: unknown, at: number): boolean => suitsWebhook(spec.matchConditions?.[at]?.expression ?? '');
    const screen = once(() => allOf(location.reads.services.has('authorizer') ? [] : conditions.filter(suitable)));
    const annotate = compileAnnotations(expressions, spec.auditAnnotations, location.at('auditAnnotations'));
    const written = new WrittenTypes(spec.variables);
    for (const { expression } of spec.matchConditions ?? []) written.addExpression(expression);
    const steps = spec.generate.map(({ expression = '', template }, index) => {
      const at = location.at('generate', index);
      if (template) return compileTemplate(template, expressions, at.at('template', 'value'), written);
      written.addExpression(expression);
      return expressions.compile(expression, at.at('expression'), { expect: ['bool'] });
    });
    const { targets, matches } = compileMatchConstraints(spec.matchConstraints, location);
    const rule: Rule = {
      name: value.metadata?.name ?? '',
      phase: 'generate',
      path: location.path,
      reads: location.reads,
      work: workOf(policy, written.all, namespaced),
      targets,
      matches,
      isTrigger(scope) {
        // A trigger that stops matching must still be seen, for what it generated to be removed.
        if (spec.evaluation?.synchronize?.enabled && scope.admission.operation !== 'CREATE') return true;
        try {
          return screen()(expressions.start(scope));
        } catch (error) {
          faultOf(error);
          return 'error';
        }
      },
      run(scope) {
        const run = expressions.start(scope);
        const generation: Generation = { fetched: new Set(), wanted: [] };
        run.host.generation = generation;
        try {
          if (!applies(run)) return undefined;
          for (const step of steps) step(run);
          const generated = finishResources(generation, scope);
          return annotate({ status: 'pass', message: 'policy evaluated successfully', generated }, run);
        } catch (error) {
          return evaluationError(error);
        }
      },
      actions: () => REPORT_ONLY,
    };
    const described = describePolicy(policy, location, [rule]);
    const failurePolicy = failurePolicyOf(policy, root);
    if (failurePolicy === 'Ignore') return { policy: { ...described, failurePolicy } };
    // The API server would refuse a write for a condition that fails on it, as `object.metadata` does on a deletion.
    const { webhook } = describePolicy({ ...policy, spec: { ...spec, matchConditions: [] } }, location, [rule]);
    return { policy: { ...described, failurePolicy, webhook } };
  },
};

/** A write that is admitted without a record would lose its work, so the default is to fail it. */
function failurePolicyOf({ metadata }: GeneratingPolicy, root: SourceLocation): Policy['failurePolicy'] {
  const stated = metadata?.annotations?.[FAILURE_POLICY] ?? 'Fail';
  if (stated === 'Fail' || stated === 'Ignore') return stated;
  root.at('metadata', 'annotations', FAILURE_POLICY).refuse('there is no such failure policy', 'write Fail or Ignore');
  return 'Fail';
}

function workOf(
  { spec, metadata }: GeneratingPolicy,
  types: readonly WrittenType[],
  namespaced: boolean,
): GenerateWork {
  const { synchronize, generateExisting, orphanDownstreamOnPolicyDelete, skipBackgroundRequests } =
    spec.evaluation ?? {};
  const options = { synchronize: synchronize?.enabled ?? false, serverSideApply: spec.useServerSideApply ?? false };
  return {
    type: 'generate',
    mayPrecedeRights: true,
    requestType: 'cel-generate',
    runsOnDelete: spec.matchConstraints?.resourceRules?.some((rule) => rule.operations?.includes('DELETE')) ?? false,
    skipBackgroundRequests: skipBackgroundRequests ?? true,
    writes: types.flatMap((type) => generateRights(type, options)),
    ...options,
    generateExisting: generateExisting?.enabled ?? false,
    reapplies: options.serverSideApply,
    deletesWithRule: orphanDownstreamOnPolicyDelete?.enabled ? 'nothing' : 'all',
    prunes: 'all',
    retractsWhen: 'doesNotApply',
    replaces: predecessorOf(metadata?.annotations?.[MIGRATED_FROM], namespaced ? metadata?.namespace : undefined),
  };
}

/** A namespaced policy can replace only a Policy of its own namespace. */
function predecessorOf(annotation: string | undefined, namespace: string | undefined): GenerateWork['replaces'] {
  const [kind, name, ...rules] = annotation?.split('/') ?? [];
  if (!name || kind !== (namespace ? 'Policy' : 'ClusterPolicy')) return undefined;
  // A rule's name may itself hold a comma.
  return { policy: { kind, name, namespace }, rules: [...new Set([rules.join('/'), ...rules.join('/').split(',')])] };
}
