import { lenientOrValueLibrary, type Library } from '../../cel/index.ts';
import type { Document } from '../../policy/document.ts';
import type { MatchResources, ParamKind, ParamRef } from '../../policy/types.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Rule } from '../../runtime/rule.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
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

/** The expressions of a native policy or of `validate.cel`. `location` is that of `spec`. */
export function kubernetesExpressions(
  spec: NativeSpec,
  location: SourceLocation,
  ...libraries: Library[]
): Expressions {
  const environment = kubernetesEnvironment(
    lenientOrValueLibrary,
    ...libraries,
    ...(spec.paramKind ? [paramsLibrary] : []),
  );
  return new Expressions(environment, location, { variables: spec.variables, kubernetesWording: true });
}

/** A policy with no binding is still evaluated, so that it can be tried on files. `location` is that of the spec. */
export function bind(spec: NativeSpec, location: SourceLocation, companions: readonly Document[]): Bound[] {
  const name = location.compilation.document.value.metadata?.name ?? '';
  const { targets, matches } = compileMatchConstraints(withOperations(spec.matchConstraints, location), location);
  const rule = { name, path: location.path, reads: location.reads, targets, matches };
  const bound = companions.flatMap((document): Bound[] => {
    const binding = document.value['spec'] as BindingSpec;
    if (binding.policyName !== name) return [];
    const at = new SourceLocation({ ...location.compilation, document }, ['spec']);
    const narrowed = compileConstraints(binding.matchResources, at.at('matchResources'));
    const asList = Boolean(binding.paramRef?.selector) && /\bparams\.items\b/.test(JSON.stringify(spec));
    if (asList) at.at('paramRef', 'selector').warn('the policy reads params.items, which only Kyverno provides');
    const properties = { binding: document.value.metadata?.name ?? '' };
    const matchesBoth: Rule['matches'] = (scope) => {
      if (!matches(scope)) return false;
      const held = narrowed.selects(scope.admission, scope);
      scope.trace?.push({ step: 'match', path: location.path, held, text: `matchResources of ${properties.binding}` });
      return held;
    };
    const params = compileParams(spec.paramKind, binding.paramRef, location, asList);
    return [{ binding, params, rule: { ...rule, matches: matchesBoth, properties: () => properties } }];
  });
  return bound.length > 0
    ? bound
    : [{ binding: undefined, params: compileParams(undefined, undefined, location), rule }];
}

/** The API server refuses a rule that names no operation. On files, to match nothing would pass every resource. */
function withOperations(constraints: MatchResources | undefined, location: SourceLocation): MatchResources {
  const resourceRules = (constraints?.resourceRules ?? []).map((rule, index) => {
    if (rule.operations?.length) return rule;
    location.at('matchConstraints', 'resourceRules', index).warn('the API server requires operations; all are assumed');
    return { ...rule, operations: ['*'] };
  });
  return { ...constraints, resourceRules };
}
