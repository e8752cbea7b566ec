import type { AdmissionRequest } from '../kube/admission.ts';
import { diff } from '../values/json/diff.ts';
import type { PatchOperation } from '../values/json/patch.ts';
import { denialMessage, warningMessage } from './denial.ts';
import type { Evaluation, Result } from './evaluation.ts';

export interface Decision {
  readonly allowed: boolean;
  /** Why it is denied, in Kyverno's wording. */
  readonly message?: string | undefined;
  /** The reason of the Status, where a policy gives one. */
  readonly reason?: string | undefined;
  readonly warnings: readonly string[];
  readonly auditAnnotations: Readonly<Record<string, string>> | undefined;
  /** This turns the object as it was sent into the object after every mutation. It is empty for a denial. */
  readonly patch: readonly PatchOperation[];
}

/** Turns the results into the answer of an admission controller. */
export function decide({ results, patched, warnings: general }: Evaluation, admission: AdmissionRequest): Decision {
  const denials: Result[] = [];
  const warnings = general?.map(asOneLine) ?? [];
  let auditAnnotations: Record<string, string> | undefined;
  for (const result of results) {
    if (result.actions.deny) denials.push(result);
    else if (result.actions.warn) warnings.push(asOneLine(warningMessage(result)));
    if (result.outcome.auditAnnotations) auditAnnotations = { ...auditAnnotations, ...result.outcome.auditAnnotations };
  }
  const allowed = denials.length === 0;
  return {
    allowed,
    message: allowed ? undefined : denialMessage(denials, admission),
    reason: denials.find(({ outcome }) => outcome.reason)?.outcome.reason,
    warnings,
    auditAnnotations,
    patch:
      allowed && patched && admission.object && patched !== admission.object ? diff(admission.object, patched) : [],
  };
}

/** The API server drops a warning that holds a line break, a tab or any other control character. */
export function asOneLine(warning: string): string {
  return warning
    .split(/\p{Cc}+/u)
    .map((part) => part.trim())
    .filter(Boolean)
    .join(' ');
}
