import type { RuleField } from '../../policy/schema/classic-policy.ts';
import { generateRule } from './generate/rule.ts';
import { mutateRule } from './mutate/rule.ts';
import { validateRule } from './validate/rule.ts';
import { manifestsRule } from './verify-images/manifests.ts';
import { verifyImagesRule } from './verify-images/rule.ts';
import type { RuleType } from './rule-type.ts';

/** The compilers of each type of rule, by the field that holds its body. */
export const RULE_TYPES: Readonly<Record<RuleField, readonly RuleType[]>> = {
  validate: [validateRule, manifestsRule],
  mutate: [mutateRule],
  generate: [generateRule],
  verifyImages: [verifyImagesRule],
};
