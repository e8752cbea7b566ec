import { imageValidatingPolicyCompiler } from './cel/images/image-validating-policy.ts';
import { celKindCompilers } from './cel/kinds.ts';
import { classicExceptionCompiler } from './classic/exception.ts';
import { classicPolicyCompiler } from './classic/policy.ts';
import { cleanupPolicyCompiler } from './classic/cleanup/policy.ts';
import type { KindCompiler } from './kind-compiler.ts';

export const kindCompilers: readonly KindCompiler[] = [
  classicPolicyCompiler,
  classicExceptionCompiler,
  cleanupPolicyCompiler,
  ...celKindCompilers,
  imageValidatingPolicyCompiler,
];
