import { validateRule } from '../validate/rule.ts';
import type { RuleType } from './rule-type.ts';

export const ruleTypes: readonly RuleType[] = [validateRule];
