// A server compiles policies on the thread that answers reviews, so it does that a part at a time (values/parts.ts).
import { inSlices } from '../pacing/slices.ts';
import { compile, type CompileOptions } from '../engine/compile.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { Resource } from '../kube/resource.ts';
import { takeTurn } from '../pacing/pause.ts';
import type { Document } from '../policy/document.ts';
import { isLargerThan } from '../values/json/size.ts';
import { LimitError } from '../values/limit-error.ts';
import { inParts, MAX_PART_UNITS } from '../values/parts.ts';

const LIMITS = { part: MAX_PART_UNITS, total: 20_000_000 };
const MAX_SPEC_VALUES = 50_000;
/** The plan of the webhooks goes through all the targets of a policy at once. */
const MAX_TARGETS = 20_000;

/** It sets no limit, since a policy that is already stored has to be enforced. */
export async function compileInSlices(documents: readonly Document[], options?: CompileOptions): Promise<PolicySet> {
  await takeTurn();
  return (await inSlices(inParts(() => compile(documents, options)))).result;
}

/** Compiles a policy that is being applied. Throws a LimitError for one that would hold up reviews once it is stored. */
export async function compileWithinLimits(
  value: Resource,
  options: CompileOptions,
): Promise<{ set: PolicySet; units: number }> {
  if (isLargerThan(value.spec, MAX_SPEC_VALUES)) {
    throw new LimitError(`the spec holds more than the limit of ${MAX_SPEC_VALUES} values`);
  }
  const documents = [{ value }];
  await takeTurn();
  const { result, units } = await inSlices(inParts(() => compile(documents, options), LIMITS));
  const targets = result.policies.flatMap(({ rules }) => rules).reduce((sum, rule) => sum + rule.targets.length, 0);
  if (targets > MAX_TARGETS) {
    throw new LimitError(
      `the rules and their autogen variants match more than the limit of ${MAX_TARGETS} kinds together`,
    );
  }
  return { set: result, units };
}
