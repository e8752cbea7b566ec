import { generateRule } from './generate/rule.ts';
import { mutateRule } from './mutate/rule.ts';
import { validateRule } from './validate/rule.ts';
import { manifestsRule } from './verify-images/manifests.ts';
import { verifyImagesRule } from './verify-images/rule.ts';
import type { RuleType } from './rule-type.ts';

export const ruleTypes: readonly RuleType[] = [validateRule, mutateRule, generateRule, verifyImagesRule, manifestsRule];
