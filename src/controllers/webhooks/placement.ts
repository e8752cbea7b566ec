import type { Phase } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import { valueAt } from '../../values/json.ts';

export type Stage = 'mutate' | 'validate';

/** Policies that may share webhooks. Names and paths are Kyverno's, which people search their logs for. */
export interface Family {
  readonly stage: Stage;
  /** Undefined for the classic kinds. */
  readonly kind: string | undefined;
  readonly stem: string;
  readonly path: string;
}

const CEL_FAMILIES: Family[] = [
  { stage: 'validate', kind: 'ValidatingPolicy', stem: 'vpol.validate', path: '/vpol' },
  { stage: 'validate', kind: 'GeneratingPolicy', stem: 'gpol.validate', path: '/gpol' },
  { stage: 'validate', kind: 'ImageValidatingPolicy', stem: 'ivpol.validate', path: '/ivpol/validate' },
  { stage: 'validate', kind: 'MutatingPolicy', stem: 'mpol.existing', path: '/mpol-existing' },
  { stage: 'mutate', kind: 'ImageValidatingPolicy', stem: 'ivpol.mutate', path: '/ivpol/mutate' },
  { stage: 'mutate', kind: 'MutatingPolicy', stem: 'mpol.validate', path: '/mpol' },
];

export const FAMILIES: readonly Family[] = [
  { stage: 'validate', kind: undefined, stem: 'validate', path: '/validate' },
  { stage: 'mutate', kind: undefined, stem: 'mutate', path: '/mutate' },
  ...CEL_FAMILIES,
  ...CEL_FAMILIES.map(({ stage, kind, stem, path }) => {
    return { stage, kind: `Namespaced${kind}`, stem: `n${stem}`, path: `/n${path.slice(1)}` };
  }),
];

/** The rules whose requests a stage must be sent. Images are verified in the first, and checked again in the second. */
export const PHASES_OF: Record<Stage, readonly Phase[]> = {
  mutate: ['mutate', 'verifyImages'],
  validate: ['verifyImages', 'validate', 'generate', 'mutateExisting'],
};

export function belongsTo(family: Family, policy: Policy): boolean {
  if (!policy.admission || policy.payloadMode) return false;
  return family.kind ? policy.kind === family.kind : policy.language === 'classic';
}

export function isExact({ document }: Policy): boolean {
  return valueAt(document.value, ['spec', 'matchConstraints', 'matchPolicy']) === 'Exact';
}

/** Whether it asks for something that would be wrong for the other policies of a shared webhook. */
export function needsOwnWebhook(policy: Policy): boolean {
  const { matchConditions, timeoutSeconds } = policy.webhook;
  return !!matchConditions?.length || (policy.language !== 'classic' && (!!timeoutSeconds || isExact(policy)));
}

/** What sets a webhook of the policy's own apart, in its name and its path. Empty for a shared one. */
export function ownParts(policy: Policy): string[] {
  return needsOwnWebhook(policy) ? ['finegrained', policy.namespace ?? [], policy.name].flat() : [];
}

/** What follows the family's path, for a classic policy. */
export function classicSuffix(policy: Policy): string {
  return `/${[policy.failurePolicy.toLowerCase(), ...ownParts(policy)].join('/')}`;
}
