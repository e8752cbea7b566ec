import { translateImages } from './images.ts';
import { translateCleanup } from './cleanup.ts';
import { translateGenerate } from './generate.ts';
import { translateMutate } from './mutate/write.ts';
import type { Resource } from '../kube/resource.ts';
import { dropNulls } from '../policy/drop-nulls.ts';
import type { ClassicPolicy, CleanupPolicy } from '../policy/types.ts';
import type { Written } from './manifest.ts';
import { writeAdmissionPolicy } from './native/write.ts';
import { at, refuse } from './refusal.ts';
import { type Job, type Unit, unitsOf } from './rule/unit.ts';
import { draftValidation } from './validate/draft.ts';
import { writeValidatingPolicy } from './validate/write.ts';

/** What was written for one rule and those derived from it. */
export interface Translation extends Written {
  /** The names of those rules. */
  readonly rules: readonly string[];
}

/** Throws a Refusal unless all of the policy, which must be valid, can be translated. */
export function translatePolicy(source: Resource, job: Job): Translation[] {
  if (source.kind?.endsWith('CleanupPolicy')) return [translateCleanup(dropNulls(source) as CleanupPolicy, job)];
  const policy = dropNulls(source) as ClassicPolicy;
  const units = unitsOf(policy);
  if (policy.spec.applyRules === 'One' && units.length > 1)
    refuse('applyRules: One, since each rule becomes a policy of its own', ['spec', 'applyRules']);
  if (units.filter(({ rule }) => rule.mutate).length > 1)
    job.note('each mutate rule is now a policy of its own: join any that must run in order');
  return units.flatMap((unit) => at(unit.path, () => translateUnit(unit, job)));
}

function translateUnit(unit: Unit, job: Job): Translation[] {
  const { validate } = unit.rule;
  const rules = unit.sources.map(({ name }) => name);
  if (unit.rule.reportProperties) job.note(`the reportProperties of ${unit.rule.name} are left out`);
  if (unit.rule.imageExtractors && !unit.rule.verifyImages)
    refuse('imageExtractors', [...unit.path, 'imageExtractors']);
  if (!validate) {
    const { mutate, generate, verifyImages = [] } = unit.rule;
    if (job.target === 'native') refuse('anything but a validate rule to a native policy');
    const written = mutate
      ? [translateMutate(unit, mutate, job)]
      : generate
        ? [translateGenerate(unit, generate, job)]
        : translateImages(unit, verifyImages, job);
    return written.map((each) => ({ ...each, rules }));
  }
  const write = job.target === 'native' ? writeAdmissionPolicy : writeValidatingPolicy;
  return draftValidation(unit, validate, job).map((draft) => ({ rules, resources: write(draft), env: draft.env }));
}
