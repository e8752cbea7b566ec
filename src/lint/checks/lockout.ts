import type { LintInput } from '../check.ts';

/** A cluster must be able to write these in order to run, to authorize anyone, or to remove a bad policy. */
const VITAL_KINDS = [
  'Node',
  'Lease',
  'TokenReview',
  'SubjectAccessReview',
  'APIService',
  'ClusterPolicy',
  'ValidatingPolicy',
  'MutatingPolicy',
];

/** A cluster does not survive the deletion of all of these. */
const FOUNDATIONS = [
  'Node',
  'Namespace',
  'CustomResourceDefinition',
  'ClusterRole',
  'ClusterRoleBinding',
  'APIService',
];

export function checkLockout({ outline, findings }: LintInput): void {
  const deletes = outline.effect === 'delete';
  if (outline.conditional || !(deletes || outline.blocks)) return;
  for (const { path, rows, narrowing } of outline.selections) {
    const kinds = (deletes ? FOUNDATIONS : VITAL_KINDS).filter((kind) => rows.some((row) => row.kind === kind));
    if (narrowing || kinds.length === 0) continue;
    const listed = kinds.slice(0, 4).join(', ');
    const message = deletes
      ? `this deletes every ${listed}`
      : `this can deny the cluster's own writes of every ${listed}`;
    findings.warn(
      'cluster-lockout',
      { path },
      message,
      deletes ? 'add a selector or a condition' : 'name fewer kinds, or leave out system users and namespaces',
    );
  }
}
