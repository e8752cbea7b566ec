// This folder describes policy documents before they are compiled: which kinds exist (this file), the schema of each
// (`schema/`), and how a fault is traced back to its file and line (`position.ts`, `format-diagnostic.ts`).
import type { Schema } from '../kube/openapi.ts';
import { guessPlural } from '../kube/plural.ts';
import { deletingPolicy, generatingPolicy, mutatingPolicy, validatingPolicy } from './schema/cel-policies.ts';
import { classicPolicy } from './schema/classic-policy.ts';
import { cleanupPolicy } from './schema/cleanup-policy.ts';
import { celException, classicException } from './schema/exceptions.ts';
import { globalContextEntry } from './schema/global-context-entry.ts';
import { imageValidatingPolicy } from './schema/image-validating-policy.ts';
import * as native from './schema/native.ts';
import { openReport, policyReport } from './schema/reports.ts';
import { updateRequest } from './schema/update-request.ts';

export interface KindDefinition {
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly shortName?: string | undefined;
  readonly namespaced: boolean;
  readonly role: 'policy' | 'exception' | 'binding' | 'context' | 'report' | 'work';
  /** The preferred version comes first. One schema serves them all. */
  readonly versions: readonly string[];
  /** The version in which Kyverno stores it. It is absent for the kinds that are built into Kubernetes. */
  readonly storageVersion?: string;
  readonly schema: Schema;
}

type Family = Pick<KindDefinition, 'group' | 'versions' | 'storageVersion' | 'role'>;

const CLASSIC: Family = { group: 'kyverno.io', versions: ['v1', 'v2beta1'], storageVersion: 'v1', role: 'policy' };
const CLASSIC_V2: Family = { ...CLASSIC, versions: ['v2', 'v2beta1'], storageVersion: 'v2' };
const CONTEXT: Family = {
  ...CLASSIC,
  versions: ['v2', 'v2beta1', 'v2alpha1'],
  storageVersion: 'v2beta1',
  role: 'context',
};
const NATIVE: Family = {
  group: 'admissionregistration.k8s.io',
  versions: ['v1', 'v1beta1', 'v1alpha1'],
  role: 'policy',
};
const BINDING: Family = { ...NATIVE, role: 'binding' };
const CEL: Family = { ...NATIVE, group: 'policies.kyverno.io', storageVersion: 'v1beta1' };
const POLICY_REPORT: Family = {
  group: 'wgpolicyk8s.io',
  versions: ['v1alpha2'],
  storageVersion: 'v1alpha2',
  role: 'report',
};
const OPEN_REPORT: Family = {
  group: 'openreports.io',
  versions: ['v1alpha1'],
  storageVersion: 'v1alpha1',
  role: 'report',
};

function clusterKind(family: Family, kind: string, schema: Schema, shortName?: string): KindDefinition {
  return { ...family, kind, plural: guessPlural(kind), shortName, namespaced: false, schema };
}

function namespacedKind(family: Family, kind: string, schema: Schema, shortName?: string): KindDefinition {
  return { ...clusterKind(family, kind, schema, shortName), namespaced: true };
}

function celKinds(kind: string, schema: Schema, shortName: string): KindDefinition[] {
  return [clusterKind(CEL, kind, schema, shortName), namespacedKind(CEL, `Namespaced${kind}`, schema, `n${shortName}`)];
}

export const KINDS: readonly KindDefinition[] = [
  clusterKind(CLASSIC, 'ClusterPolicy', classicPolicy, 'cpol'),
  namespacedKind(CLASSIC, 'Policy', classicPolicy, 'pol'),
  clusterKind(CLASSIC_V2, 'ClusterCleanupPolicy', cleanupPolicy, 'ccleanpol'),
  namespacedKind(CLASSIC_V2, 'CleanupPolicy', cleanupPolicy, 'cleanpol'),
  namespacedKind({ ...CLASSIC_V2, role: 'exception' }, 'PolicyException', classicException, 'polex'),
  clusterKind(CONTEXT, 'GlobalContextEntry', globalContextEntry, 'gctxentry'),
  namespacedKind({ ...CLASSIC_V2, versions: ['v2'], role: 'work' }, 'UpdateRequest', updateRequest, 'ur'),
  ...celKinds('ValidatingPolicy', validatingPolicy, 'vpol'),
  ...celKinds('MutatingPolicy', mutatingPolicy, 'mpol'),
  ...celKinds('GeneratingPolicy', generatingPolicy, 'gpol'),
  ...celKinds('DeletingPolicy', deletingPolicy, 'dpol'),
  ...celKinds('ImageValidatingPolicy', imageValidatingPolicy, 'ivpol'),
  namespacedKind({ ...CEL, role: 'exception' }, 'PolicyException', celException),
  clusterKind(NATIVE, 'ValidatingAdmissionPolicy', native.validatingAdmissionPolicy),
  clusterKind(BINDING, 'ValidatingAdmissionPolicyBinding', native.validatingAdmissionPolicyBinding),
  clusterKind(NATIVE, 'MutatingAdmissionPolicy', native.mutatingAdmissionPolicy),
  clusterKind(BINDING, 'MutatingAdmissionPolicyBinding', native.mutatingAdmissionPolicyBinding),
  clusterKind(POLICY_REPORT, 'ClusterPolicyReport', policyReport, 'cpolr'),
  namespacedKind(POLICY_REPORT, 'PolicyReport', policyReport, 'polr'),
  clusterKind(OPEN_REPORT, 'ClusterReport', openReport, 'creps'),
  namespacedKind(OPEN_REPORT, 'Report', openReport, 'reps'),
];

export function findKindDefinition({ group, kind }: { group: string; kind: string }): KindDefinition | undefined {
  return KINDS.find((definition) => definition.kind === kind && definition.group === group);
}
