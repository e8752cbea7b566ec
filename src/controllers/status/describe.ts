import type { Phase } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import { isObject, valueAt, type JsonObject } from '../../values/json.ts';
import { isLargerThan } from '../../values/json/size.ts';
import { condition, mergeConditions } from './conditions.ts';

const CLASSIC_KINDS = ['ClusterPolicy', 'Policy'];
/** The variants of a very large policy are not shown, since etcd would refuse its whole status. */
const MAX_AUTOGEN_VALUES = 10_000;

export interface StatusInputs {
  readonly kind: string;
  readonly generation: number | undefined;
  /** This is undefined for a policy that could not be compiled at all. */
  readonly policy: Policy | undefined;
  /** Why it is not enforced as written. */
  readonly fault: string | undefined;
  /** What the server would need in order to report on the policy's resources. */
  readonly missingPermissions: readonly string[];
  /** Sentences from other controllers on why it cannot do its work, such as rights that are missing. */
  readonly obstacles: readonly string[];
  readonly stored: JsonObject;
  /** The fields that other controllers have added. */
  readonly added: JsonObject;
}

/** The status in Kyverno's shape, keeping the fields that others have written. */
export function statusOf(inputs: StatusInputs): JsonObject {
  const { kind, added } = inputs;
  const { conditions, message: _, ...fields } = added;
  const extra = Array.isArray(conditions) ? conditions.filter(isObject) : [];
  if (CLASSIC_KINDS.includes(kind)) return { ...classicStatus(inputs, extra), ...fields };
  if (/(?:Validating|Mutating|Generating)Policy$/.test(kind)) return { ...celStatus(inputs, extra), ...fields };
  return { ...cleanupStatus(inputs), ...fields };
}

/** The fields that say whether a native policy was generated, where this kind's status has them. */
export function nativeStatus(kind: string, generated: boolean, message: string): JsonObject {
  return CLASSIC_KINDS.includes(kind) ? { validatingadmissionpolicy: { generated, message } } : { generated, message };
}

/** Kyverno gives the kinds that delete no conditions, so they get one only once something has stood in their way. */
function cleanupStatus({ kind, generation, fault, obstacles, stored }: StatusInputs): JsonObject {
  const isClassic = kind.endsWith('CleanupPolicy');
  const earlier = valueAt(stored, isClassic ? ['conditions'] : ['conditionStatus', 'conditions']);
  const reason = fault ?? obstacles.join('; ');
  if (!earlier && !reason) return stored;
  const type = isClassic || fault ? 'Ready' : 'RBACPermissionsGranted';
  const conditions = mergeConditions(earlier, [condition(type, !reason, reason || 'Ready')], generation);
  return { ...stored, ...(isClassic ? { conditions } : { conditionStatus: { conditions, ready: !reason } }) };
}

function classicStatus(
  { generation, policy, fault, obstacles, stored }: StatusInputs,
  extra: JsonObject[],
): JsonObject {
  const reason = fault ?? obstacles.join('; ');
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
      [condition('Ready', !reason, reason || 'Ready'), ...extra],
      generation,
    ),
    autogen: derived.length > 0 && !isLargerThan(derived, MAX_AUTOGEN_VALUES) ? { rules: derived } : {},
    rulecount: {
      validate: count('validate') - checksImages.length,
      mutate: count('mutate', 'mutateExisting'),
      generate: count('generate'),
      verifyimages: count('verifyImages'),
    },
  };
}

function celStatus(
  { kind, generation, policy, fault, missingPermissions, obstacles, stored, added }: StatusInputs,
  extra: JsonObject[],
): JsonObject {
  const isServed = !policy || (policy.admission && !policy.payloadMode);
  const wanted = [
    ...(isServed ? [condition('WebhookConfigured', !fault, fault ?? 'Webhook configured.')] : []),
    ...(policy ? [permissionsCondition(missingPermissions, obstacles)] : []),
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
    autogen: Object.keys(configs).length > 0 && !isLargerThan(configs, MAX_AUTOGEN_VALUES) ? { configs } : {},
  };
}

/** Whether its status says if the server may read the resources that it reports on. */
export function isReported({ kind, background }: Policy): boolean {
  return kind.endsWith('GeneratingPolicy') || (background && /(?:Validating|Mutating)Policy$/.test(kind));
}

function permissionsCondition(missing: readonly string[], obstacles: readonly string[]): JsonObject {
  const forReports = `Policy is not ready for reporting, missing permissions: ${missing.join('; ')}.`;
  const reason = [...obstacles, ...(missing.length > 0 ? [forReports] : [])].join('; ');
  return condition('RBACPermissionsGranted', !reason, reason || 'Policy is ready for reporting.');
}
