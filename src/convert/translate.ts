// Divides a classic policy into units, and hands each to the translator of its type of rule.
import type { Resource } from '../kube/resource.ts';
import { dropNulls } from '../policy/drop-nulls.ts';
import { RULE_FIELDS, type RuleField } from '../policy/schema/classic-policy.ts';
import type { ClassicPolicy, CleanupPolicy } from '../policy/types.ts';
import { translateCleanup } from './cleanup.ts';
import { translateGenerate } from './generate.ts';
import { translateImages } from './images/policy.ts';
import type { Translation, WrittenPolicy } from './manifest.ts';
import { translateExisting } from './mutate/existing.ts';
import { translateMutations } from './mutate/write.ts';
import { writeAdmissionPolicy } from './native/write.ts';
import { at, refuse } from './refusal.ts';
import { type ConversionSettings, objectName, type Unit, unitsOf } from './rule/unit.ts';
import { draftValidation } from './validate/draft.ts';
import { writeValidatingPolicy } from './validate/write.ts';

/** How each type of rule is translated. Mutations of the request are not here, because they are translated together. */
const TRANSLATORS: Record<RuleField, (unit: Unit, settings: ConversionSettings) => WrittenPolicy[]> = {
  validate(unit, settings) {
    const write = settings.target === 'native' ? writeAdmissionPolicy : writeValidatingPolicy;
    const drafts = draftValidation(unit, unit.rule.validate ?? {}, settings);
    return drafts.map((draft) => ({ resources: write(draft), env: draft.env }));
  },
  mutate: (unit, settings) => translateExisting(unit, unit.rule.mutate ?? {}, settings),
  generate: (unit, settings) => [translateGenerate(unit, unit.rule.generate ?? {}, settings)],
  verifyImages: (unit, settings) => translateImages(unit, unit.rule.verifyImages ?? [], settings),
};

/** Throws a Refusal unless all of the policy, which must be valid, can be translated. */
export function translatePolicy(source: Resource, settings: ConversionSettings): Translation[] {
  if (source.kind?.endsWith('CleanupPolicy')) return [translateCleanup(dropNulls(source) as CleanupPolicy, settings)];
  const policy = dropNulls(source) as ClassicPolicy;
  const units = unitsOf(policy);
  if (units.length === 0) refuse('a policy that has no rules', ['spec']);
  if (policy.spec.applyRules === 'One' && units.length > 1)
    refuse('applyRules: One, since no CEL policy can tell whether another has applied', ['spec', 'applyRules']);
  for (const { rule, path } of units) {
    if (rule.reportProperties) settings.note(`the reportProperties of ${rule.name} are left out`);
    if (rule.imageExtractors && !rule.verifyImages)
      refuse('imageExtractors outside a verifyImages rule', [...path, 'imageExtractors']);
  }
  const mutating = units.filter(({ rule }) => rule.mutate && !rule.mutate.targets?.length);
  const others = units.filter((unit) => !mutating.includes(unit));
  return [
    ...translateInOrder(mutating, others.length === 0, settings),
    ...others.flatMap((unit) => at(unit.path, () => translateUnit(unit, settings))),
  ];
}

function translateInOrder(units: readonly Unit[], isWholePolicy: boolean, settings: ConversionSettings): Translation[] {
  const [first] = units;
  if (!first) return [];
  const own = first.policy.metadata?.name ?? '';
  const name = isWholePolicy ? own : units.length === 1 ? first.name : objectName(own, 'mutate');
  // A Pod controller meets the rules that were written for it before those that autogen derives.
  const isDerived = ({ sources }: Unit): number => Number(sources.length > 1 || sources[0]?.isDerived === true);
  const ordered = units.toSorted((left, right) => isDerived(left) - isDerived(right));
  const written = at(first.path, () => translateMutations(ordered, name, settings));
  return written.map((each, index) => ({ ...each, rules: ordered[index]?.sources.map((rule) => rule.name) ?? [] }));
}

function translateUnit(unit: Unit, settings: ConversionSettings): Translation[] {
  const field = RULE_FIELDS.find((each) => unit.rule[each]) ?? refuse('a rule that does nothing');
  if (settings.target === 'native' && field !== 'validate' && field !== 'mutate')
    refuse(`a ${field} rule to a native policy, since the API server only validates and mutates`);
  const rules = unit.sources.map(({ name }) => name);
  return TRANSLATORS[field](unit, settings).map((each) => ({ ...each, rules }));
}
