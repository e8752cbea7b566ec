// Describes a cluster's policies and exceptions: which are not Ready, which could be enforced, and what each exception
// lifts.
import { reportSource } from '../engine/report.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { Resource } from '../kube/resource.ts';
import { isError } from '../policy/document.ts';
import { isException } from '../policy/intent.ts';
import { writtenRuleName } from '../rules/classic/autogen.ts';
import type { Exception, Policy, Rule } from '../runtime/rule.ts';
import { groupBy } from '../values/group-by.ts';
import { objectsAt, valueAt } from '../values/json.ts';
import { isProblem, type Assessment, type RuleStatus } from './results.ts';

export interface PolicyReference {
  readonly kind: string;
  /** This is `namespace/name` for a namespaced policy, as in reports. */
  readonly policy: string;
}

export interface UnreadyPolicy extends PolicyReference {
  readonly reason: string;
}

export interface AuditPolicy extends PolicyReference {
  readonly passed: number;
  /** Why enforcing it may block something. It is undefined where nothing stored would be blocked. */
  readonly obstacle: string | undefined;
}

export interface ExceptionState {
  readonly exception: string;
  readonly policies: readonly string[];
  /** Each is `policy` or `policy/rule`. */
  readonly lifts: readonly string[];
  /** The controls, images or values, where it does not lift a whole rule. */
  readonly limitedTo: readonly string[];
  /** How many stored results it lifted. */
  readonly results: number;
  /** RFC 3339, or null if it never ends. */
  readonly ends: string | null;
  readonly state: string;
}

/** This counts how often each check occurs in each namespace. */
export type CheckCounts = ReadonlyMap<RuleStatus, ReadonlyMap<string, number>>;

export function countChecks(assessments: Iterable<Assessment>): CheckCounts {
  const counts = new Map<RuleStatus, Map<string, number>>();
  for (const { namespace, findings } of assessments) {
    for (const { check } of findings) {
      const byNamespace = counts.get(check) ?? new Map<string, number>();
      counts.set(check, byNamespace.set(namespace, (byNamespace.get(namespace) ?? 0) + 1));
    }
  }
  return counts;
}

export function nameOf({ namespace, name }: { namespace?: string | undefined; name?: string | undefined }): string {
  return [namespace, name].filter(Boolean).join('/');
}

/** Reads the status, which Kyverno and Thyra write in the same shape. */
export function unreadyPolicies(stored: readonly Resource[]): UnreadyPolicy[] {
  return stored.flatMap((resource) => {
    const reason = whyNotReady(resource);
    return reason ? { kind: resource.kind ?? '', policy: nameOf(resource.metadata ?? {}), reason } : [];
  });
}

function whyNotReady({ kind = '', status, metadata }: Resource): string | undefined {
  const holder = valueAt(status, ['conditionStatus']) ?? status;
  const conditions = objectsAt(holder, 'conditions');
  const failed = conditions.filter((condition) => condition.status !== 'True');
  if (failed.length > 0) return failed.map(({ type, message, reason }) => String(message || reason || type)).join('; ');
  const ready = valueAt(holder, ['ready']);
  if (ready === false && conditions.length === 0) return 'its status says that it is not ready';
  // Policies that delete resources have no readiness to report.
  if (conditions.length === 0 && !ready && !/Cleanup|Deleting/.test(kind)) return 'no server has written its status';
  const isBehind = conditions.some(
    ({ observedGeneration: seen }) => seen && Number(seen) < (metadata?.generation ?? 0),
  );
  return isBehind ? 'its latest change is not enforced yet' : undefined;
}

/** Gives the stored checks of a policy, each with its count. */
function checksFinder(set: PolicySet, counts: CheckCounts): (policy: Policy) => [RuleStatus, number][] {
  const byPolicy = groupBy([...counts.keys()], ({ policy }) => policy);
  const namesakes = groupBy(set.policies, nameOf);
  return (policy) => {
    const name = nameOf(policy);
    // Older versions of Kyverno leave the namespace out of a policy's name.
    const named = [...new Set([name, policy.name])].flatMap((each) => byPolicy.get(each) ?? []);
    // During a migration, a classic policy and its CEL form may share a name.
    const isShared = (namesakes.get(name)?.length ?? 0) > 1;
    return named
      .filter(({ source }) => !isShared || source === reportSource(policy))
      .filter((check) => check.policy === name || !namesakes.has(check.policy))
      .map((check) => {
        const byNamespace = counts.get(check) ?? new Map<string, number>();
        return [check, policy.namespace ? (byNamespace.get(policy.namespace) ?? 0) : sum(byNamespace.values())];
      });
  };
}

/** `whyIncomplete` gives the reason, if there is one, why the results that were read may not be all of a policy's. */
export function auditPolicies(
  set: PolicySet,
  counts: CheckCounts,
  unready: readonly UnreadyPolicy[],
  whyIncomplete: (policy: Policy) => string | undefined,
): AuditPolicy[] {
  const checksOf = checksFinder(set, counts);
  return set.policies.flatMap((policy) => {
    const rules = policy.rules.filter(({ audits }) => audits);
    if (rules.length === 0) return [];
    // A derived rule's name may be cut short, so it is not enough to look for the name that was written.
    const isOf = ({ name }: Rule, check: RuleStatus): boolean => !name || writtenRuleName(name) === check.rule;
    const checks = checksOf(policy).filter(([check, n]) => n > 0 && rules.some((rule) => isOf(rule, check)));
    // A rule has no result if it is about a kind that the scan may not read, or about deletions alone.
    const untried = rules.find((rule) => !rule.autogen && !checks.some(([check]) => isOf(rule, check)));
    const count = (test: (check: RuleStatus) => boolean): number =>
      sum(checks.flatMap(([check, n]) => (test(check) ? n : [])));
    const [failing, passed] = [count(isProblem), count(({ result }) => result === 'pass')];
    const obstacles = [
      failing > 0 && `${failing} stored ${failing === 1 ? 'result fails' : 'results fail'} it`,
      policy.rules.some(({ broken }) => broken) && 'it does not compile',
      !policy.background && 'it is not scanned, so resources that are older than it have no result',
      rules.some(({ reads }) => reads.requester || reads.oldObject) && 'it depends on the request, which a scan lacks',
      checks.length === 0 && 'it has no stored result yet',
      untried !== undefined && `its rule ${untried.name} has no stored result`,
      whyIncomplete(policy),
      unready.some((each) => each.kind === policy.kind && each.policy === nameOf(policy)) &&
        'it is not Ready, so its results may be incomplete or out of date',
    ];
    return {
      kind: policy.kind,
      policy: nameOf(policy),
      passed,
      obstacle: obstacles.find((each) => typeof each === 'string'),
    };
  });
}

/** `whyIgnored` gives the reason, if there is one, why the server does not count an exception. */
export function exceptionStates(
  set: PolicySet,
  counts: CheckCounts,
  whyIgnored: (exception: Exception) => string | undefined,
  now: number,
): ExceptionState[] {
  const checksOf = checksFinder(set, counts);
  const invalid = set.diagnostics.filter((each) => isError(each) && isException(each.document.value));
  const broken = [...groupBy(invalid, ({ document }) => document)].map(([{ value }, [first]]): ExceptionState => {
    const nothing = { policies: [], lifts: [], limitedTo: [], results: 0, ends: null };
    return { exception: nameOf(value.metadata ?? {}), ...nothing, state: `invalid: ${first?.message}` };
  });
  const valid = set.exceptions.map((exception): ExceptionState => {
    const { key, expiresAt, exempts } = exception;
    const lifted = set.policies.flatMap((policy) => {
      const rules = policy.rules.filter((rule) => exception.names(policy, rule));
      return rules.length > 0 ? { policy, rules } : [];
    });
    const labels = lifted.flatMap(({ policy, rules }) =>
      rules.map(({ name }) => [nameOf(policy), writtenRuleName(name)].filter(Boolean).join('/')),
    );
    const isLifted = ({ exceptions }: RuleStatus): boolean =>
      exceptions.split(',').some((name) => [key, key.split('/').at(-1)].includes(name.trim()));
    const hasEnded = expiresAt !== undefined && expiresAt <= now;
    return {
      exception: key,
      policies: lifted.map(({ policy }) => nameOf(policy)),
      lifts: [...new Set(labels)],
      limitedTo: exempts,
      results: sum(
        lifted.flatMap(({ policy }) => checksOf(policy)).flatMap(([check, n]) => (isLifted(check) ? n : [])),
      ),
      ends: expiresAt === undefined ? null : new Date(expiresAt).toISOString().replace(/\.\d+/, ''),
      state:
        whyIgnored(exception) ?? (hasEnded ? 'expired' : lifted.length > 0 ? 'active' : 'names no rule that exists'),
    };
  });
  return [...valid, ...broken];
}

function sum(counts: Iterable<number>): number {
  return [...counts].reduce((total, count) => total + count, 0);
}
