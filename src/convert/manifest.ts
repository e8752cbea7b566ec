// Builds the parts that all written policies share: metadata, settings, match conditions and exceptions.
import type { Resource } from '../kube/resource.ts';
import type { ClassicPolicy, NamedExpression } from '../policy/types.ts';
import { AUTOGEN_ANNOTATION } from '../rules/classic/autogen.ts';
import { LAST_APPLIED } from '../runtime/reads.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { and, conjunctsOf, isTrue } from './cel/logic.ts';
import { CelPrinter } from './cel/print.ts';
import { type Cel, contains, literal, named, reads } from './cel/tree.ts';
import type { NamedCondition } from './match/selection.ts';
import type { Environment } from './rule/environment.ts';
import type { Exemption } from './rule/exceptions.ts';
import { objectName, type Unit } from './rule/unit.ts';

/** A new policy followed by its exceptions or its binding, with the environment that it was translated in. */
export interface WrittenPolicy {
  readonly resources: readonly Resource[];
  readonly env: Environment;
}

/** What was written for one rule and those that autogen derives from it. */
export interface Translation extends WrittenPolicy {
  /** The names of those rules. */
  readonly rules: readonly string[];
}

const KYVERNO_API = 'policies.kyverno.io/v1';

const STALE_ANNOTATIONS = [LAST_APPLIED, AUTOGEN_ANNOTATION];

/** Leaves out what is undefined or an empty list. */
export function withoutUnset(fields: Record<string, unknown>): JsonObject {
  const kept = Object.entries(fields).filter(
    ([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0),
  );
  return Object.fromEntries(kept) as JsonObject;
}

/** The API server takes a message of one line. */
export function oneLine(message: string): string {
  return message.replaceAll(/\s*\n\s*/g, ' ').trim();
}

export function metadataFrom({ metadata }: Pick<Resource, 'metadata'>, name: string, namespace?: string): JsonObject {
  const kept = Object.entries(metadata?.annotations ?? {}).filter(([key]) => !STALE_ANNOTATIONS.includes(key));
  return withoutUnset({
    name,
    namespace,
    labels: metadata?.labels,
    annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined,
  });
}

export function kyvernoPolicy(
  kind: string,
  source: Pick<Resource, 'metadata'>,
  name: string,
  namespace: string | undefined,
  spec: Record<string, unknown>,
): Resource {
  return {
    apiVersion: KYVERNO_API,
    kind: namespace ? `Namespaced${kind}` : kind,
    // A policy that names no namespace takes the one that it is applied to, as its source did.
    metadata: metadataFrom(source, name, source.metadata?.namespace && namespace),
    spec: withoutUnset(spec),
  };
}

export function failurePolicyOf({ spec }: ClassicPolicy): string | undefined {
  return spec.webhookConfiguration?.failurePolicy ?? spec.failurePolicy;
}

/** Gives the fields that say when a policy runs, each only where the source departs from the default. */
export function settingsOf(
  policy: ClassicPolicy,
  more: JsonObject = {},
  scans = true,
): Record<string, Json | undefined> {
  const { admission, background, webhookConfiguration, webhookTimeoutSeconds } = policy.spec;
  const timeoutSeconds = webhookConfiguration?.timeoutSeconds ?? webhookTimeoutSeconds;
  const evaluation = {
    ...(admission === false && { admission: { enabled: false } }),
    ...(scans && background === false && { background: { enabled: false } }),
    ...more,
  };
  return {
    webhookConfiguration: timeoutSeconds === undefined ? undefined : { timeoutSeconds },
    evaluation: Object.keys(evaluation).length > 0 ? evaluation : undefined,
  };
}

/** Classic autogen has been spelt out, so a policy about Pods alone must not be given more. */
export const NO_AUTOGEN = { podControllers: { controllers: [] } };

/** A match condition cannot read variables or the Namespace. Conditions that do become `guard`, which the body tests. */
export function splitConditions(conditions: readonly NamedCondition[]): {
  matchConditions: NamedExpression[];
  guard: Cel;
} {
  const needsVariables = (cel: Cel): boolean =>
    contains(cel, ({ op }) => op === 'variable') || reads(cel, 'namespaceObject');
  const printer = new CelPrinter();
  const matchConditions = conditions.flatMap(({ name, holds }, index) => {
    const early = and(...conjunctsOf(holds).filter((part) => !needsVariables(part)));
    const isRepeat = conditions.findIndex((other) => other.name === name) < index;
    return isTrue(early) ? [] : [{ name: isRepeat ? `${name}-${index}` : name, expression: printer.print(early) }];
  });
  const late = and(...conditions.flatMap(({ holds }) => conjunctsOf(holds).filter(needsVariables)));
  return { matchConditions, guard: isTrue(late) ? late : named('applies', late) };
}

/** Writes a CEL exception for each classic one that lifts the rule. It names only the rule's new policy. */
export function writeExceptions(exemptions: readonly Exemption[], policy: Resource, unit: Unit): Resource[] {
  const name = policy.metadata?.name ?? '';
  // A CEL exception cannot name a policy's namespace, and would lift every tenant's policy of this name.
  const namespace = policy.kind?.startsWith('Namespaced') ? policy.metadata?.namespace || 'default' : undefined;
  const confinement = namespace
    ? [{ name: 'namespace', expression: `request.namespace == ${new CelPrinter().print(literal(namespace))}` }]
    : [];
  return exemptions.map(({ exception, holds }) => {
    const own = exception.metadata?.name ?? '';
    const isOnlyOne = exception.spec.exceptions.length === 1 && name === unit.policy.metadata?.name;
    return {
      apiVersion: KYVERNO_API,
      kind: 'PolicyException',
      metadata: metadataFrom(
        exception,
        isOnlyOne ? own : objectName(own, namespace ?? '', name),
        exception.metadata?.namespace,
      ),
      spec: {
        policyRefs: [{ name, kind: policy.kind ?? '' }],
        matchConditions: [...confinement, { name: 'exempt', expression: new CelPrinter(true).print(holds) }],
      },
    };
  });
}
