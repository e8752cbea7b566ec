// The compilers turn policy documents into the rules of `runtime/rule.ts`. `classic/` holds the language of
// ClusterPolicy, and `cel/` that of ValidatingPolicy and its siblings. Each has one folder for each type of rule.
import { deletingPolicyCompiler } from './cel/delete/deleting-policy.ts';
import { exceptionCompiler } from './cel/exception.ts';
import { generatingPolicyCompiler } from './cel/generate/generating-policy.ts';
import { imageValidatingPolicyCompiler } from './cel/images/image-validating-policy.ts';
import { mutatingAdmissionPolicyCompiler } from './cel/mutate/admission-policy.ts';
import { mutatingPolicyCompiler } from './cel/mutate/mutating-policy.ts';
import { validatingAdmissionPolicyCompiler } from './cel/validate/admission-policy.ts';
import { validatingPolicyCompiler } from './cel/validate/validating-policy.ts';
import { cleanupPolicyCompiler } from './classic/cleanup/policy.ts';
import { classicExceptionCompiler } from './classic/exception.ts';
import { classicPolicyCompiler } from './classic/policy.ts';
import { globalContextEntryCompiler } from './global-context-entry.ts';
import { holding } from './hold.ts';
import type { KindCompiler } from './kind-compiler.ts';

export const kindCompilers: readonly KindCompiler[] = [
  classicPolicyCompiler,
  classicExceptionCompiler,
  cleanupPolicyCompiler,
  globalContextEntryCompiler,
  validatingPolicyCompiler,
  mutatingPolicyCompiler,
  generatingPolicyCompiler,
  deletingPolicyCompiler,
  imageValidatingPolicyCompiler,
  exceptionCompiler,
  validatingAdmissionPolicyCompiler,
  mutatingAdmissionPolicyCompiler,
].map(holding);
