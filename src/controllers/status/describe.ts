import type { Phase } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import { isObject, valueAt, type JsonObject } from '../../values/json.ts';
import { condition, mergeConditions } from './conditions.ts';

export interface Standing {
  readonly kind: string;
  readonly generation: number | undefined;
  /** Undefined for one that does not compile. */
  readonly policy: Policy | undefined;
  /** Why it is not enforced as written. */
  readonly fault: string | undefined;
  readonly missingPermissions: readonly string[];
  readonly stored: JsonObject;
  /** From other controllers. */
  readonly added: JsonObject;
}

/** The status in Kyverno's shape, keeping the fields that others have written. */
export function statusOf(standing: Standing): JsonObject {
  const { kind, stored, added } = standing;
  const { conditions, message: _, ...fields } = added;
  const extra = Array.isArray(conditions) ? conditions.filter(isObject) : [];
  if (kind === 'ClusterPolicy' || kind === 'Policy') return { ...classicStatus(standing, extra), ...fields };
  if (/(?:Validating|Mutating|Generating)Policy$/.test(kind)) return { ...celStatus(standing, extra), ...fields };
  return { ...stored, ...fields };
}

function classicStatus({ generation, policy, fault, stored }: Standing, extra: JsonObject[]): JsonObject {
  const rules = policy?.rules ?? [];
  const count = (...phases: Phase[]): number =>
    new Set(rules.filter((rule) => !rule.autogen && phases.includes(rule.phase)).map(({ name }) => name)).size;
  const derived = [...new Map(rules.flatMap(({ name, autogen }) => (autogen ? [[name, autogen]] : []))).values()];
  const verifying = new Set(rules.filter(({ phase }) => phase === 'verifyImages').map(({ name }) => name));
  const checksImages = rules.filter((rule) => !rule.autogen && rule.phase === 'validate' && verifying.has(rule.name));
  return {
    validatingadmissionpolicy: { generated: false, message: '' },
    ...stored,
    conditions: mergeConditions(
      stored.conditions,
      [condition('Ready', !fault, fault ?? 'Ready'), ...extra],
      generation,
    ),
    autogen: derived.length > 0 ? { rules: derived } : {},
    rulecount: {
      validate: count('validate') - checksImages.length,
      mutate: count('mutate', 'mutateExisting'),
      generate: count('generate'),
      verifyimages: count('verifyImages'),
    },
  };
}

function celStatus(
  { kind, generation, policy, fault, missingPermissions, stored, added }: Standing,
  extra: JsonObject[],
): JsonObject {
  const isServed = !policy || (policy.admission && !policy.payloadMode);
  const wanted = [
    ...(isServed ? [condition('WebhookConfigured', !fault, fault ?? 'Webhook configured.')] : []),
    ...(policy ? [reportingCondition(missingPermissions)] : []),
    ...extra,
  ];
  const conditionStatus = {
    conditions: mergeConditions(valueAt(stored, ['conditionStatus', 'conditions']), wanted, generation),
    ready: wanted.every(({ status }) => status === 'True'),
    message: added.message ?? '',
  };
  if (kind.endsWith('GeneratingPolicy')) return { ...stored, conditionStatus };
  const configs = Object.assign({}, ...(policy?.rules ?? []).map(({ autogen }) => autogen)) as JsonObject;
  return {
    ...(!kind.endsWith('ImageValidatingPolicy') && { generated: false }),
    ...stored,
    conditionStatus,
    autogen: Object.keys(configs).length > 0 ? { configs } : {},
  };
}

export function isReported(policy: Policy): boolean {
  return policy.language === 'cel' && (policy.background || policy.kind.endsWith('GeneratingPolicy'));
}

function reportingCondition(missing: readonly string[]): JsonObject {
  const lack = `Policy is not ready for reporting, missing permissions: ${missing.join('; ')}.`;
  const isGranted = missing.length === 0;
  return condition('RBACPermissionsGranted', isGranted, isGranted ? 'Policy is ready for reporting.' : lack);
}
