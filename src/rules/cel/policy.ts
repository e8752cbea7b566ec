// What the compilers of the CEL kinds share. Each kind has a folder, such as `validate/` for ValidatingPolicy, whose
// compiler makes its rules and then calls `describePolicy`. `libraries/` holds the CEL functions that look things up.
import type { Library } from '../../cel/index.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Actions, Policy, Rule } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { nativeRequest } from '../native-request.ts';
import { kyvernoEnvironment } from './environments.ts';
import { Expressions } from './expressions.ts';
import type { PolicySpec } from './spec.ts';
import { webhookNeeds } from './webhook.ts';

export const KYVERNO_GROUP = 'policies.kyverno.io';

export const NATIVE_GROUP = 'admissionregistration.k8s.io';

export const DENY: Actions = { deny: true, warn: false };

export const REPORT_ONLY: Actions = { deny: false, warn: false };

/** A kind and its Namespaced form. */
export function bothScopes(kind: string): string[] {
  return [kind, `Namespaced${kind}`];
}

export function isNamespaced(location: SourceLocation): boolean {
  return String(location.compilation.document.value.kind).startsWith('Namespaced');
}

/** The expressions of a policies.kyverno.io kind. `location` is that of the spec. */
export function kyvernoExpressions(
  { variables }: PolicySpec,
  location: SourceLocation,
  ...libraries: Library[]
): Expressions {
  const namespaced = isNamespaced(location);
  return new Expressions(kyvernoEnvironment(namespaced, ...libraries), location, { variables, namespaced });
}

export function actionsOf(named: readonly string[] | undefined): Actions {
  return named?.length ? { deny: named.includes('Deny'), warn: named.includes('Warn') } : DENY;
}

/** The mode, if it is one of `supported` and not Kubernetes. `location` is that of the spec. */
export function payloadModeOf<Mode extends string>(
  spec: PolicySpec,
  supported: Mode[],
  location: SourceLocation,
): Mode | undefined {
  const mode = spec.evaluation?.mode || 'Kubernetes';
  const found = supported.find((name) => name === mode);
  if (!found && mode !== 'Kubernetes') {
    location.at('evaluation', 'mode').error(`the mode must be one of ${['Kubernetes', ...supported].join(', ')}`);
  }
  return found;
}

export function describePolicy(
  value: Resource & { readonly spec: PolicySpec },
  location: SourceLocation,
  rules: readonly Rule[],
  payloadMode?: Policy['payloadMode'],
): Policy {
  const { spec, metadata } = value;
  const [, verb] = /^(?:Namespaced)?(Validating|Mutating)Policy$/.exec(String(value.kind)) ?? [];
  const switches = [spec.autogen?.validatingAdmissionPolicy, spec.autogen?.mutatingAdmissionPolicy];
  return {
    kind: String(value.kind),
    name: metadata?.name ?? '',
    namespace: isNamespaced(location) ? metadata?.namespace || 'default' : undefined,
    document: location.compilation.document,
    language: String(value.apiVersion).startsWith(NATIVE_GROUP) ? 'native' : 'cel',
    payloadMode,
    admission: spec.evaluation?.admission?.enabled ?? true,
    background: spec.evaluation?.background?.enabled ?? true,
    failurePolicy: spec.failurePolicy ?? 'Fail',
    reinvoke: spec.reinvocationPolicy === 'IfNeeded',
    annotatesAudit: !!spec.auditAnnotations?.length,
    skipsBackgroundWrites: verb === 'Mutating' && (spec.evaluation?.skipBackgroundRequests ?? true),
    asksForNative: verb
      ? nativeRequest(
          value,
          switches.some((each) => each?.enabled),
        )
      : undefined,
    webhook: webhookNeeds(spec, rules),
    rules,
  };
}
