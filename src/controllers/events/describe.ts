import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Policy } from '../../runtime/rule.ts';
import { referenceTo, type ObjectReference, type PolicyEvent } from './event.ts';
import type { EventRecorder } from './recorder.ts';
import { finderBy, groupBy } from '../../values/group-by.ts';

const exceptionsByKey = finderBy(({ key }: { readonly key: string }) => key);

export interface EventContext {
  readonly source: 'admission' | 'scan';
  readonly admission: AdmissionRequest;
  readonly results: readonly Result[];
  readonly blocked: boolean;
  readonly set: PolicySet;
}

/** Emits the Events of one evaluation. There are none for a dry run, or for a resource that is being deleted. */
export function recordResults(recorder: EventRecorder, occasion: EventContext): void {
  const { admission, results, blocked } = occasion;
  const resource = admission.object ?? admission.oldObject;
  const isLeaving = resource?.metadata?.deletionTimestamp || (admission.operation === 'DELETE' && !blocked);
  if (admission.dryRun || !resource || isLeaving) return;
  if (!recorder.wantsSuccesses && !results.some(isNotable)) return;
  recorder.emit(() => {
    const named = referenceTo(resource);
    const subject = { ...named, name: named.name || (admission.name ?? '') };
    const byPolicy = groupBy(results, ({ policy }) => policy);
    return [...byPolicy].flatMap(([policy, own]) => eventsOf(policy, subject, { ...occasion, results: own }));
  });
}

function isNotable(result: Result): boolean {
  return isViolation(result) || result.outcome.exceptions !== undefined;
}

function isViolation({ outcome }: Result): boolean {
  return outcome.status === 'fail' || outcome.status === 'error';
}

function eventsOf(policy: Policy, subject: ObjectReference, occasion: EventContext): PolicyEvent[] {
  const { results } = occasion;
  const violations = results.filter(isViolation);
  if (violations.length > 0) return violations.flatMap((result) => violationEvents(result, subject, occasion));
  if (occasion.blocked) return [];
  const passed = results.find(({ outcome }) => outcome.status === 'pass');
  if (!passed) return results.flatMap((result) => exceptionEvents(result, subject, occasion));
  const mutated = passed.rule.phase === 'mutate';
  return [
    {
      source: occasion.source,
      reason: 'PolicyApplied',
      action: mutated ? 'Resource Mutated' : 'Resource Passed',
      regarding: referenceTo(policy.document.value),
      related: subject,
      message: `${titleOf(subject)}${mutated ? ' is successfully mutated' : ': pass'}`,
    },
  ];
}

function violationEvents(
  { policy, rule, outcome, actions }: Result,
  subject: ObjectReference,
  occasion: EventContext,
): PolicyEvent[] {
  const { source } = occasion;
  // An Audit rule blocks nothing, even where another rule denies the same request.
  const blocked = occasion.blocked && actions.deny;
  const name = outcome.name ?? rule.name;
  const text = outcome.message;
  const verdict = `${name && `[${name}] `}${outcome.status}${blocked ? ' (blocked)' : ''}${text && `; ${text}`}`;
  const onPolicy: PolicyEvent = {
    source,
    reason: 'PolicyViolation',
    action: blocked ? 'Resource Blocked' : 'Resource Passed',
    regarding: referenceTo(policy.document.value),
    related: subject,
    message: `${titleOf(subject)}: ${verdict}`,
  };
  if (occasion.blocked) return [onPolicy];
  const message = `policy ${policy.name}/${name} ${outcome.status}: ${text}`;
  return [onPolicy, { ...onPolicy, regarding: subject, related: undefined, message }];
}

function exceptionEvents(
  { policy, rule, outcome }: Result,
  subject: ObjectReference,
  occasion: EventContext,
): PolicyEvent[] {
  const { exceptions: keys } = outcome;
  if (!keys?.length) return [];
  const skipped = `resource ${joined(subject.kind, subject.namespace, subject.name)} was skipped from`;
  const event = (regarding: ObjectReference, message: string): PolicyEvent => {
    return {
      source: occasion.source,
      reason: 'PolicySkipped',
      action: 'Resource Passed',
      regarding,
      related: subject,
      message,
    };
  };
  const ruleKey = joined(policy.namespace, policy.name, rule.name);
  return [
    ...keys
      .flatMap((key) => exceptionsByKey(occasion.set.exceptions, key))
      .filter((exception) => exception.names(policy, rule))
      .map(({ document }) => event(referenceTo(document.value), `${skipped} policy rule ${ruleKey}`)),
    event(
      referenceTo(policy.document.value),
      `${skipped} rule ${rule.name || policy.name} due to policy exceptions ${keys.join(', ')}`,
    ),
  ];
}

function titleOf({ kind, namespace, name }: ObjectReference): string {
  return `${kind} ${joined(namespace, name)}`;
}

function joined(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join('/');
}
