import type { Policy } from '../../runtime/rule.ts';
import type { GenerateWork } from '../../runtime/work.ts';
import { digest } from '../framework/digest.ts';
import type { AppliedPolicy, Objections } from '../framework/host.ts';
import { targetHashOf } from './origin.ts';
import { compileInSlices } from '../compile-in-slices.ts';

const STALE_TARGETS =
  'no synchronization will be performed to the old target resource upon policy updates: ' +
  'changes in the generate rule pattern could result in stale targets';
const IMMUTABLE = 'changes of immutable fields of a rule spec in a generate rule is disallowed';

/** Judges the generate rules of a policy that is being applied. */
export async function checkUpdate({ policy, previous }: AppliedPolicy): Promise<Objections> {
  const after = workOf(policy);
  if (after.length === 0) return {};
  const before = previous ? (await compileInSlices([{ value: previous }])).policies.flatMap(workOf) : [];
  return checkChange(before, after);
}

function workOf({ rules }: Policy): GenerateWork[] {
  return rules.flatMap(({ work }) => (work?.type === 'generate' ? [work] : []));
}

/** A rule's name and match tie it to what it has generated, so an update may not change them. */
function checkChange(before: readonly GenerateWork[], after: readonly GenerateWork[]): Objections {
  const loses = (identify: (work: GenerateWork) => string): boolean => {
    const kept = new Set(after.map(identify));
    return before.some((work) => !kept.has(identify(work)));
  };
  // A rule that is merely removed changes nothing about the rest.
  if (after.length < before.length) return {};
  if (loses(targetHashOf)) return { warnings: [STALE_TARGETS] };
  const isSynchronized = before.some(({ synchronize }) => synchronize);
  return loses(({ immutable }) => digest([immutable?.rule, isSynchronized && immutable?.match]))
    ? { errors: [IMMUTABLE] }
    : {};
}
