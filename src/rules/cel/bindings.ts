import { lenientOrValueLibrary, type Library } from '../../cel/index.ts';
import type { Document } from '../../policy/document.ts';
import type { MatchResources, ParamKind, ParamRef } from '../../policy/types.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Rule } from '../../runtime/rule.ts';
import { Site } from '../../runtime/site.ts';
import { compileConstraints, compileMatchConstraints } from './constraints.ts';
import { kubernetesEnvironment } from './environments.ts';
import { Expressions } from './expressions.ts';
import { paramsLibrary } from './libraries/admission.ts';
import { compileParams, type Params } from './params.ts';
import type { PolicySpec } from './spec.ts';

export const CONDITIONS_NOT_MET: Outcome = { status: 'skip', message: "match conditions aren't met" };

type NativeSpec = PolicySpec & { readonly paramKind?: ParamKind };

export interface BindingSpec {
  readonly policyName?: string;
  readonly matchResources?: MatchResources;
  readonly paramRef?: ParamRef;
  readonly validationActions?: readonly string[];
}

/** A native policy under one of its bindings. */
export interface Bound {
  /** This is undefined for a policy that has no binding. */
  readonly binding: BindingSpec | undefined;
  readonly params: Params;
  readonly rule: Pick<Rule, 'name' | 'path' | 'reads' | 'targets' | 'matches' | 'properties'>;
}

/** The expressions of a native policy or of `validate.cel`. `site` is that of `spec`. */
export function kubernetesExpressions(spec: NativeSpec, site: Site, ...libraries: Library[]): Expressions {
  const environment = kubernetesEnvironment(
    lenientOrValueLibrary,
    ...libraries,
    ...(spec.paramKind ? [paramsLibrary] : []),
  );
  return new Expressions(environment, site, { variables: spec.variables, kubernetesWording: true });
}

/** A policy with no binding is still evaluated, so that it can be tried on files. `site` is that of the spec. */
export function bind(spec: NativeSpec, site: Site, companions: readonly Document[]): Bound[] {
  const name = site.compilation.document.value.metadata?.name ?? '';
  const { targets, matches } = compileMatchConstraints(withOperations(spec.matchConstraints, site), site);
  const rule = { name, path: site.path, reads: site.reads, targets, matches };
  const bound = companions.flatMap((document): Bound[] => {
    const binding = document.value['spec'] as BindingSpec;
    if (binding.policyName !== name) return [];
    const at = new Site({ ...site.compilation, document }, ['spec']);
    const narrowed = compileConstraints(binding.matchResources, at.at('matchResources'));
    const asList = Boolean(binding.paramRef?.selector) && /\bparams\.items\b/.test(JSON.stringify(spec));
    if (asList) at.at('paramRef', 'selector').warn('the policy reads params.items, which only Kyverno provides');
    const properties = { binding: document.value.metadata?.name ?? '' };
    const matchesBoth: Rule['matches'] = (scope) => {
      if (!matches(scope)) return false;
      const held = narrowed.selects(scope.admission, scope);
      scope.trace?.push({ step: 'match', path: site.path, held, text: `matchResources of ${properties.binding}` });
      return held;
    };
    const params = compileParams(spec.paramKind, binding.paramRef, site, asList);
    return [{ binding, params, rule: { ...rule, matches: matchesBoth, properties: () => properties } }];
  });
  return bound.length > 0 ? bound : [{ binding: undefined, params: compileParams(undefined, undefined, site), rule }];
}

/** The API server refuses a rule that names no operation. On files, to match nothing would pass every resource. */
function withOperations(constraints: MatchResources | undefined, site: Site): MatchResources {
  const resourceRules = (constraints?.resourceRules ?? []).map((rule, index) => {
    if (rule.operations?.length) return rule;
    site.at('matchConstraints', 'resourceRules', index).warn('the API server requires operations; all are assumed');
    return { ...rule, operations: ['*'] };
  });
  return { ...constraints, resourceRules };
}
