import { deletingPolicyCompiler } from './delete/deleting-policy.ts';
import { exceptionCompiler } from './exception.ts';
import { generatingPolicyCompiler } from './generate/generating-policy.ts';
import { mutatingAdmissionPolicyCompiler } from './mutate/admission-policy.ts';
import { mutatingPolicyCompiler } from './mutate/mutating-policy.ts';
import { validatingAdmissionPolicyCompiler } from './validate/admission-policy.ts';
import { validatingPolicyCompiler } from './validate/validating-policy.ts';
import type { KindCompiler } from '../kind-compiler.ts';

export const celKindCompilers: KindCompiler[] = [
  validatingPolicyCompiler,
  mutatingPolicyCompiler,
  generatingPolicyCompiler,
  deletingPolicyCompiler,
  exceptionCompiler,
  validatingAdmissionPolicyCompiler,
  mutatingAdmissionPolicyCompiler,
];
