import type { Result } from '../engine/evaluation.ts';
import type { Operation, UserInfo } from '../kube/admission.ts';
import type { Resource } from '../kube/resource.ts';
import type { Roles } from '../runtime/ports.ts';
import type { LookupAnswer, Example } from './requests/example.ts';

/** A request that the real engine has judged. What does not matter to its verdict is left out. */
export interface Witness {
  readonly operation: Operation;
  /** For a deletion, this is the object that is deleted. */
  readonly object: Resource;
  readonly oldObject?: Resource;
  readonly subResource?: string;
  /**
   * This is set for a connection, whose body has no metadata, and for a Namespace that the API server names as its own
   * namespace.
   */
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
  readonly dryRun?: true;
  readonly userInfo?: UserInfo & Partial<Roles>;
  /** The resources that the policies find when they look them up. */
  readonly context?: readonly Resource[];
  readonly lookups?: readonly LookupAnswer[];
  /** The rules that fail it. */
  readonly failures: readonly WitnessFailure[];
}

export interface WitnessFailure {
  /** Which of two sets holds the rule. */
  readonly side?: 'A' | 'B' | undefined;
  readonly policy: string;
  readonly rule: string;
  readonly status: 'fail' | 'error';
  readonly message: string;
}

export function describeFailures(results: readonly Result[], side?: WitnessFailure['side']): WitnessFailure[] {
  return results.map(({ policy, rule, outcome: { status, message } }) => ({
    side,
    policy: policy.name,
    rule: rule.name,
    status: status as WitnessFailure['status'],
    message,
  }));
}

export function witnessOf(
  { admission, roles, resources, answers }: Example,
  failures: readonly WitnessFailure[],
): Witness {
  const { operation, object, oldObject, subResource, name, namespace, dryRun, userInfo } = admission;
  const held = Object.entries(roles).filter(([, names]) => names.length > 0);
  return {
    operation,
    object: object ?? (oldObject as Resource),
    ...(oldObject && { oldObject }),
    ...(subResource && { subResource }),
    ...((operation === 'CONNECT' || (object ?? oldObject)?.metadata?.namespace !== (namespace || undefined)) && {
      name,
      namespace,
    }),
    ...(dryRun && { dryRun }),
    ...(userInfo.username && { userInfo: { ...userInfo, ...Object.fromEntries(held) } }),
    ...(resources.length > 0 && { context: resources }),
    ...(answers.length > 0 && { lookups: answers }),
    failures,
  };
}
