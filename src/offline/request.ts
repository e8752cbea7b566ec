import type { AdmissionRequest, Operation, UserInfo } from '../kube/admission.ts';
import type { Discovery } from '../kube/discovery.ts';
import { kindOf, type Resource } from '../kube/resource.ts';
import type { Values } from './input/file-schemas.ts';
import { guessResource } from './input/submitted.ts';

interface RequestOptions {
  readonly operation?: Operation | undefined;
  /** The old object of an UPDATE. By default it is the manifest itself, as in Kyverno's command line. */
  readonly oldResource?: Resource | null | undefined;
  readonly userInfo?: UserInfo | undefined;
  readonly subresources?: Values['subresources'];
}

/** The request that an API server would make for a manifest. */
export function admissionFor(resource: Resource, discovery: Discovery, options: RequestOptions = {}): AdmissionRequest {
  const { operation = 'CREATE', oldResource = resource, userInfo = {}, subresources } = options;
  const kind = kindOf(resource);
  const sent = subresources?.find(
    ({ subresource: { group = '', version = kind.version, kind: name } }) =>
      name === kind.kind && group === kind.group && version === kind.version,
  );
  const { group = '', version = '', kind: owner = '' } = sent?.parentResource ?? kind;
  const plural = sent?.parentResource.name ?? guessResource({ group, version, kind: owner }, discovery).resource;
  const subResource = sent?.subresource.name?.split('/')[1];
  const path = { group, version, resource: plural };
  const request: AdmissionRequest = {
    uid: '',
    kind,
    resource: path,
    requestKind: kind,
    requestResource: path,
    name: resource.metadata?.name ?? '',
    namespace: resource.metadata?.namespace ?? '',
    operation,
    userInfo,
    object: operation === 'DELETE' ? null : resource,
    oldObject: operation === 'UPDATE' ? oldResource : operation === 'DELETE' ? resource : null,
    dryRun: false,
  };
  return subResource ? { ...request, subResource, requestSubResource: subResource } : request;
}
