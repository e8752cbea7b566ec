// This is the public interface of the library (docs/library.md). docs/architecture.md describes the folders.
export { compile, type CompileOptions } from './engine/compile.ts';
export { decide, type Decision } from './engine/decision.ts';
export { evaluate } from './engine/evaluate.ts';
export type { Evaluation, Result } from './engine/evaluation.ts';
export type { PolicySet } from './engine/policy-set.ts';
export type { AdmissionRequest } from './kube/admission.ts';
export { lint, type LintOptions } from './lint/lint.ts';
export { check, type CheckInput, type CheckOptions, type CheckReport, type CheckResult } from './offline/check.ts';
export { InputError } from './offline/input/input-error.ts';
export type { Diagnostic, Document } from './policy/document.ts';
export { noPorts } from './runtime/no-ports.ts';
export type { Status, Violation } from './runtime/outcome.ts';
export type { Ports } from './runtime/ports.ts';
export type { Request } from './runtime/request.ts';
