// Which family of webhooks serves a policy. Names and paths are Kyverno's, which people search their logs for.
import type { Phase } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';

export type Stage = 'mutate' | 'validate';

/** The policies that may share webhooks. */
export interface Family {
  readonly stage: Stage;
  readonly kinds: readonly string[];
  readonly stem: string;
  readonly path: string;
  /** Whether its policies share a path that names none of them, such as `/validate/fail`. Others use `/vpol/A/B`. */
  readonly hasSharedPath: boolean;
}

/** Where a policy is within a family that has a shared path: on that of its failure policy, or on its own. */
export type Slot = 'fail' | 'ignore' | 'own';

/** Begins the path of a webhook that serves the namespaced policies of many namespaces. */
export const POOL_PATH = '/pooled';

const SHARED_PATH_KINDS = ['ClusterPolicy', 'Policy'];

const NAMING_FAMILIES = [
  { stage: 'validate', kind: 'ValidatingPolicy', stem: 'vpol.validate', path: '/vpol' },
  { stage: 'validate', kind: 'GeneratingPolicy', stem: 'gpol.validate', path: '/gpol' },
  { stage: 'validate', kind: 'ImageValidatingPolicy', stem: 'ivpol.validate', path: '/ivpol/validate' },
  { stage: 'validate', kind: 'MutatingPolicy', stem: 'mpol.existing', path: '/mpol-existing' },
  { stage: 'mutate', kind: 'ImageValidatingPolicy', stem: 'ivpol.mutate', path: '/ivpol/mutate' },
  { stage: 'mutate', kind: 'MutatingPolicy', stem: 'mpol.validate', path: '/mpol' },
] as const;

export const FAMILIES: readonly Family[] = [
  { stage: 'validate', kinds: SHARED_PATH_KINDS, stem: 'validate', path: '/validate', hasSharedPath: true },
  { stage: 'mutate', kinds: SHARED_PATH_KINDS, stem: 'mutate', path: '/mutate', hasSharedPath: true },
  ...NAMING_FAMILIES.flatMap(({ stage, kind, stem, path }) => [
    { stage, kinds: [kind], stem, path, hasSharedPath: false },
    { stage, kinds: [`Namespaced${kind}`], stem: `n${stem}`, path: `/n${path.slice(1)}`, hasSharedPath: false },
  ]),
];

/** The rules whose requests a stage must be sent. Images are verified in the first, and checked again in the second. */
export const PHASES_OF: Record<Stage, readonly Phase[]> = {
  mutate: ['mutate', 'verifyImages'],
  validate: ['verifyImages', 'validate', 'generate', 'mutateExisting'],
};

export function belongsTo(family: Family, policy: Policy): boolean {
  return family.kinds.includes(policy.kind) && policy.admission && !policy.payloadMode;
}

export function hasSharedPath({ kind }: Policy): boolean {
  return SHARED_PATH_KINDS.includes(kind);
}

/** Whether it asks for something that would be wrong for the other policies of a shared webhook. */
export function needsOwnWebhook(policy: Policy): boolean {
  const { matchConditions, timeoutSeconds, matchPolicy } = policy.webhook;
  return !!matchConditions?.length || (!hasSharedPath(policy) && (!!timeoutSeconds || matchPolicy === 'Exact'));
}

export function slotOf(policy: Policy): Slot {
  if (policy.webhook.matchConditions?.length) return 'own';
  return policy.failurePolicy === 'Fail' ? 'fail' : 'ignore';
}

export function uidOf({ document }: Policy): string {
  return document.value.metadata?.uid ?? '';
}
