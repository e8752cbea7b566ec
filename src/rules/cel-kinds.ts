import { deletingPolicyCompiler } from './cel-delete/deleting-policy.ts';
import { exceptionCompiler } from './cel-exception/exception.ts';
import { generatingPolicyCompiler } from './cel-generate/generating-policy.ts';
import { mutatingAdmissionPolicyCompiler } from './cel-mutate/admission-policy.ts';
import { mutatingPolicyCompiler } from './cel-mutate/mutating-policy.ts';
import { validatingAdmissionPolicyCompiler } from './cel-validate/admission-policy.ts';
import { validatingPolicyCompiler } from './cel-validate/validating-policy.ts';
import type { KindCompiler } from './kind-compiler.ts';

export const celKindCompilers: KindCompiler[] = [
  validatingPolicyCompiler,
  mutatingPolicyCompiler,
  generatingPolicyCompiler,
  deletingPolicyCompiler,
  exceptionCompiler,
  validatingAdmissionPolicyCompiler,
  mutatingAdmissionPolicyCompiler,
];
