import { type AdmissionRequest, OPERATIONS } from '../../kube/admission.ts';
import { compileSelector, isEmptySelector, type LabelMatcher, type LabelSelector } from '../../kube/selector.ts';
import type { MatchResources, ResourceRule } from '../../policy/types.ts';
import type { Scope, Target } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { interned } from '../../values/interned.ts';
import { formatJson } from '../../values/json/text.ts';
import { faultOf } from './faults.ts';
import { namespacesOfSelector } from './namespaces.ts';
import { isAboutNamespace, namespaceOrStub } from './run.ts';

/** A rule stands for every combination of its groups, versions and resources. */
const MAX_TARGETS = 10_000;
/** Each target is compared with this many exclusions at most. The rest only leave the webhook wider. */
const MAX_EXCLUSIONS = 200;

/** What constraints look at: a request, or an existing resource described as one. */
export type MatchAttributes = Pick<
  AdmissionRequest,
  'resource' | 'subResource' | 'operation' | 'name' | 'namespace' | 'object' | 'oldObject'
>;

export interface Constraints {
  readonly targets: readonly Target[];
  matches(scope: Scope): boolean;
  selects(candidate: MatchAttributes, scope: Scope): boolean;
}

interface CompiledRule {
  readonly targets: readonly Target[];
  readonly names: readonly string[];
}

const shared = interned<Constraints>();

/** With no `resourceRules` every resource is selected, as for a binding. */
export function compileConstraints(constraints: MatchResources | undefined, location: SourceLocation): Constraints {
  // Each policy compiles its own, so that it hears of their faults. Equal ones are then kept only once.
  const compiled = compileOwn(constraints, location);
  return location.settings.trace ? compiled : shared(formatJson(constraints ?? {}), () => compiled);
}

function compileOwn(constraints: MatchResources | undefined, location: SourceLocation): Constraints {
  const included = compileRules(constraints?.resourceRules, location.at('resourceRules'));
  const excluded = compileRules(constraints?.excludeResourceRules, location.at('excludeResourceRules'));
  const objectLabels = compileLabels(constraints?.objectSelector, location.at('objectSelector'));
  const namespaceLabels = compileLabels(constraints?.namespaceSelector, location.at('namespaceSelector'));
  const excludedWhole = excluded
    .flatMap(({ targets, names }) => (names.length === 0 ? targets : []))
    .slice(0, MAX_EXCLUSIONS);
  const namespaces = namespaceLabels && namespacesOfSelector(constraints?.namespaceSelector);
  const narrowed = (target: Target): Target => ({
    ...target,
    operations: operationsLeft(target, excludedWhole),
    namespaces,
  });
  const mismatch = (candidate: MatchAttributes, scope: Scope): string | undefined => {
    if (included.length > 0 && !isCovered(included, candidate)) return 'no resource rule covers the request';
    if (isCovered(excluded, candidate)) return 'an excludeResourceRule covers the request';
    if (objectLabels && !hasLabels(objectLabels, candidate)) return 'the objectSelector does not select the object';
    if (namespaceLabels && !isInNamespace(namespaceLabels, candidate, scope)) {
      return 'the namespaceSelector does not select the namespace';
    }
    return undefined;
  };
  const traced = (scope: Scope): boolean => {
    const reason = mismatch(scope.admission, scope);
    scope.trace?.push({ step: 'match', path: location.path, held: !reason, text: reason ?? 'the request is selected' });
    return !reason;
  };
  return {
    targets: included.flatMap(({ targets }) =>
      namespaces || excludedWhole.length > 0 ? targets.map(narrowed) : targets,
    ),
    matches: location.settings.trace ? traced : (scope) => mismatch(scope.admission, scope) === undefined,
    selects: (candidate, scope) => mismatch(candidate, scope) === undefined,
  };
}

/** A policy's own constraints, which must name some resource. `location` is that of the spec. */
export function compileMatchConstraints(
  constraints: MatchResources | undefined,
  location: SourceLocation,
): Constraints {
  if (!constraints?.resourceRules?.length) {
    location
      .at('matchConstraints')
      .error('Required value: a matchConstraints with at least one resource rule is required');
  }
  return compileConstraints(constraints, location.at('matchConstraints'));
}

/** Widens constraints to every operation, so that they can choose among resources that already exist. */
export function forAnyOperation(constraints: MatchResources | undefined): MatchResources {
  const widen = (rules: ResourceRule[] = []): ResourceRule[] => rules.map((rule) => ({ ...rule, operations: ['*'] }));
  return {
    ...constraints,
    resourceRules: widen(constraints?.resourceRules),
    excludeResourceRules: widen(constraints?.excludeResourceRules),
  };
}

/** A policy in a payload mode sees every payload. */
export const ANY_PAYLOAD: Constraints = { targets: [], matches: () => true, selects: () => true };

export function coversResource(target: Target, { group, version, resource }: MatchAttributes['resource']): boolean {
  return fits(target.resource, resource) && fits(target.group, group) && fits(target.version, version);
}

function compileRules(rules: readonly ResourceRule[] = [], location: SourceLocation): CompiledRule[] {
  let room = MAX_TARGETS;
  return rules.map((rule, index) => {
    const { apiGroups = [], apiVersions = [], resources = [], operations: named = [], resourceNames = [] } = rule;
    if ((room -= apiGroups.length * apiVersions.length * resources.length) < 0) {
      location.error(`the rules name more than the limit of ${MAX_TARGETS} resources`);
      return { targets: [], names: [] };
    }
    named.forEach((name, at) => {
      if (name === '*' || OPERATIONS.some((operation) => operation === name)) return;
      location.at(index, 'operations', at).warn(`"${name}" matches no request: use ${OPERATIONS.join(', ')} or *`);
    });
    const operations = OPERATIONS.filter((operation) => named.includes(operation) || named.includes('*'));
    const scope = rule.scope === 'Cluster' || rule.scope === 'Namespaced' ? rule.scope : undefined;
    const targets = apiGroups.flatMap((group) =>
      apiVersions.flatMap((version) =>
        resources.map((path): Target => {
          const [resource = '', subresource = ''] = path.split('/');
          return { group, version, kind: '*', resource, subresource, operations, scope, namespaces: undefined };
        }),
      ),
    );
    return { targets, names: resourceNames };
  });
}

/** The operations of a target that no exclusion takes away whole. */
function operationsLeft(target: Target, exclusions: readonly Target[]): Target['operations'] {
  const wider = exclusions.filter(
    (other) =>
      coversResource(other, target) &&
      fits(other.subresource, target.subresource) &&
      (!other.scope || other.scope === target.scope),
  );
  return target.operations.filter((operation) => !wider.some(({ operations }) => operations.includes(operation)));
}

function compileLabels(selector: LabelSelector | undefined, location: SourceLocation): LabelMatcher | undefined {
  try {
    return isEmptySelector(selector) ? undefined : compileSelector(selector);
  } catch (error) {
    location.error(faultOf(error));
    return undefined;
  }
}

function isCovered(rules: readonly CompiledRule[], candidate: MatchAttributes): boolean {
  for (const { targets, names } of rules) {
    for (const target of targets) if (covers(target, candidate) && hasName(names, candidate)) return true;
  }
  return false;
}

function covers(target: Target, candidate: MatchAttributes): boolean {
  return (
    coversResource(target, candidate.resource) &&
    fits(target.subresource, candidate.subResource ?? '') &&
    target.operations.includes(candidate.operation) &&
    (!target.scope || (target.scope === 'Cluster') === (!candidate.namespace || isAboutNamespace(candidate)))
  );
}

function fits(wanted: string, name: string): boolean {
  return wanted === name || wanted === '*';
}

function hasName(names: readonly string[], { name, object }: MatchAttributes): boolean {
  if (names.length === 0) return true;
  if (name) return names.includes(name);
  return names.some((wanted) => object?.metadata?.generateName?.startsWith(wanted));
}

function hasLabels(matches: LabelMatcher, { object, oldObject }: MatchAttributes): boolean {
  return Boolean((object && matches(object.metadata?.labels)) || (oldObject && matches(oldObject.metadata?.labels)));
}

/** A Namespace is judged by its own labels, and any other cluster-wide resource is always selected. */
function isInNamespace(matches: LabelMatcher, candidate: MatchAttributes, scope: Scope): boolean {
  const isOwn = isAboutNamespace(candidate);
  if (!isOwn && !candidate.namespace) return true;
  const namespace = isOwn
    ? (candidate.object ?? candidate.oldObject)
    : namespaceOrStub(scope, candidate.namespace ?? '');
  const { name = '', labels } = namespace?.metadata ?? {};
  // The API server gives every Namespace this label, which a file may leave out.
  return matches({ 'kubernetes.io/metadata.name': name, ...labels });
}
