import type { GeneratingPolicy } from '../../../policy/types.ts';
import type { Rule } from '../../../runtime/rule.ts';
import { generateRights, type GenerateWork } from '../../../runtime/work.ts';
import { compileAnnotations } from '../annotations.ts';
import { compileConditions } from '../conditions.ts';
import { compileMatchConstraints } from '../constraints.ts';
import { kyvernoEnvironment } from '../environments.ts';
import { Expressions } from '../expressions.ts';
import { evaluationError } from '../faults.ts';
import { bothScopes, describePolicy, isNamespaced, KYVERNO_GROUP, REPORT_ONLY } from '../policy.ts';
import type { Generation } from '../run.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { clusterGeneratorLibrary, namespacedGeneratorLibrary } from './generator.ts';
import { finishResources } from './resources.ts';
import { compileTemplate } from './template.ts';

export const generatingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('GeneratingPolicy'),
  compile(value, root) {
    const policy = value as GeneratingPolicy;
    const { spec } = policy;
    const site = root.at('spec');
    const namespaced = isNamespaced(site);
    const library = namespaced ? namespacedGeneratorLibrary : clusterGeneratorLibrary;
    // Resources are written as literals, whose fields are of every type.
    const environment = kyvernoEnvironment(namespaced, library).extend({ homogeneousLiterals: false });
    const expressions = new Expressions(environment, site, { variables: spec.variables, namespaced });
    const applies = compileConditions(expressions, spec.matchConditions, site.at('matchConditions'));
    const annotate = compileAnnotations(expressions, spec.auditAnnotations, site.at('auditAnnotations'));
    const steps = spec.generate.map(({ expression = '', template }, index) =>
      template
        ? compileTemplate(template, expressions, site.at('generate', index, 'template', 'value'))
        : expressions.compile(expression, site.at('generate', index, 'expression'), { expect: ['bool'] }),
    );
    const { targets, matches } = compileMatchConstraints(spec.matchConstraints, site);
    const rule: Rule = {
      name: value.metadata?.name ?? '',
      phase: 'generate',
      path: site.path,
      reads: site.reads,
      work: workOf(policy),
      targets,
      matches,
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
    // Generation follows a write, and so never stands in its way.
    return { policy: { ...describePolicy(policy, site, [rule]), failurePolicy: 'Ignore' } };
  },
};

function workOf({ spec }: GeneratingPolicy): GenerateWork {
  const { synchronize, generateExisting, orphanDownstreamOnPolicyDelete, skipBackgroundRequests } =
    spec.evaluation ?? {};
  const options = { synchronize: synchronize?.enabled ?? false, serverSideApply: spec.useServerSideApply ?? false };
  return {
    type: 'generate',
    requestType: 'cel-generate',
    runsOnDelete: spec.matchConstraints?.resourceRules?.some((rule) => rule.operations?.includes('DELETE')) ?? false,
    skipBackgroundRequests: skipBackgroundRequests ?? true,
    writes: generateRights({}, options),
    ...options,
    generateExisting: generateExisting?.enabled ?? false,
    reapplies: options.serverSideApply,
    deletesWithRule: orphanDownstreamOnPolicyDelete?.enabled ? 'nothing' : 'all',
    prunes: 'all',
    retractsWhen: 'doesNotApply',
  };
}
