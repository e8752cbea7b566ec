import type { Resource } from '../../kube/resource.ts';

export type ObjectReference = { apiVersion: string; kind: string; namespace?: string; name: string; uid?: string };

export interface PolicyEvent {
  readonly source: 'admission' | 'scan' | 'generate' | 'mutate' | 'cleanup';
  readonly reason: 'PolicyViolation' | 'PolicyApplied' | 'PolicyError' | 'PolicySkipped';
  readonly action:
    | 'Resource Blocked'
    | 'Resource Passed'
    | 'Resource Generated'
    | 'Resource Mutated'
    | 'Resource Cleaned Up'
    | 'None';
  readonly regarding: ObjectReference;
  readonly related?: ObjectReference;
  readonly message: string;
}

export function referenceTo({ apiVersion = '', kind = '', metadata }: Resource): ObjectReference {
  return { apiVersion, kind, namespace: metadata?.namespace, name: metadata?.name ?? '', uid: metadata?.uid };
}
