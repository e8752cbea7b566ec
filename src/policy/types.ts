// The types of documents that have passed `checkDocument` and `dropNulls`. Defaults are not filled in.
import type * as admission from './schema/admission.ts';
import type { Infer } from './schema/builder.ts';
import type * as cel from './schema/cel-policies.ts';
import type * as classic from './schema/classic-policy.ts';
import type { cleanupPolicy } from './schema/cleanup-policy.ts';
import type * as conditions from './schema/conditions.ts';
import type * as context from './schema/context.ts';
import type * as exceptions from './schema/exceptions.ts';
import type * as generate from './schema/generate.ts';
import type { globalContextEntry } from './schema/global-context-entry.ts';
import type * as imagePolicy from './schema/image-validating-policy.ts';
import type * as match from './schema/match.ts';
import type * as mutate from './schema/mutate.ts';
import type * as native from './schema/native.ts';
import type * as validate from './schema/validate.ts';
import type * as images from './schema/verify-images.ts';

export type ClassicPolicy = Infer<typeof classic.classicPolicy>;
export type ClassicRule = Infer<typeof classic.rule>;
export type ClassicException = Infer<typeof exceptions.classicException>;
export type CleanupPolicy = Infer<typeof cleanupPolicy>;
export type GlobalContextEntry = Infer<typeof globalContextEntry>;

export type Match = Infer<typeof match.ruleMatch>;
export type ResourceFilter = Infer<typeof match.resourceFilter>;
export type ResourceDescription = Infer<typeof match.resourceDescription>;
export type RbacSubject = Infer<typeof match.subject>;
export type Condition = Infer<typeof conditions.condition>;
export type Conditions = Infer<typeof conditions.conditions>;
export type ContextEntry = Infer<typeof context.contextEntry>;

export type Validate = Infer<typeof validate.validate>;
export type { ValidateForeach } from './schema/validate.ts';
export type ActionOverride = Infer<typeof validate.actionOverride>;
export type PodSecurity = Infer<typeof validate.podSecurity>;
export type PodSecurityExclusion = Infer<typeof validate.podSecurityExclusion>;
export type CelValidation = Infer<typeof validate.celValidation>;
export type Manifests = Infer<typeof validate.manifests>;
export type Mutate = Infer<typeof mutate.mutate>;
export type { MutateForeach } from './schema/mutate.ts';
export type MutateTarget = Infer<typeof mutate.mutateTarget>;
export type Generate = Infer<typeof generate.generate>;
export type GenerateForeach = Infer<typeof generate.generateForeach>;
export type ImageVerification = Infer<typeof images.imageVerification>;
export type { Attestor, AttestorSet } from './schema/verify-images.ts';
export type ImageExtractor = Infer<typeof images.imageExtractor>;

export type ValidatingPolicy = Infer<typeof cel.validatingPolicy>;
export type MutatingPolicy = Infer<typeof cel.mutatingPolicy>;
export type GeneratingPolicy = Infer<typeof cel.generatingPolicy>;
export type DeletingPolicy = Infer<typeof cel.deletingPolicy>;
export type ImageValidatingPolicy = Infer<typeof imagePolicy.imageValidatingPolicy>;
export type ImageAttestor = Infer<typeof imagePolicy.imageAttestor>;
export type ImageAttestation = Infer<typeof imagePolicy.imageAttestation>;
export type CelException = Infer<typeof exceptions.celException>;

export type ValidatingAdmissionPolicy = Infer<typeof native.validatingAdmissionPolicy>;
export type ValidatingAdmissionPolicyBinding = Infer<typeof native.validatingAdmissionPolicyBinding>;
export type MutatingAdmissionPolicy = Infer<typeof native.mutatingAdmissionPolicy>;
export type MutatingAdmissionPolicyBinding = Infer<typeof native.mutatingAdmissionPolicyBinding>;

export type MatchResources = Infer<typeof admission.matchResources>;
export type ResourceRule = Infer<typeof admission.resourceRule>;
export type NamedExpression = Infer<typeof admission.namedExpression>;
export type Validation = Infer<typeof admission.validation>;
export type AuditAnnotation = Infer<typeof admission.auditAnnotations>[number];
export type Mutation = Infer<typeof admission.mutation>;
export type ParamKind = Infer<typeof admission.paramKind>;
export type ParamRef = Infer<typeof admission.paramRef>;
