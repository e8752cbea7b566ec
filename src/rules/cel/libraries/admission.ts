import type { Library } from '../../../cel/index.ts';

const KIND = 'kubernetes.GroupVersionKind';
const RESOURCE = 'kubernetes.GroupVersionResource';
const TEXTS = 'list(string)';

/** The request, typed as the API server types it, so that a misspelt field is found on load. */
export const admissionLibrary: Library = {
  variables: {
    object: 'dyn',
    oldObject: 'dyn',
    request: 'kubernetes.AdmissionRequest',
    namespaceObject: 'kubernetes.Namespace',
  },
  objects: {
    [KIND]: { fields: { group: 'string', version: 'string', kind: 'string' } },
    [RESOURCE]: { fields: { group: 'string', version: 'string', resource: 'string' } },
    'kubernetes.UserInfo': {
      fields: { username: 'string', uid: 'string', groups: TEXTS, extra: `map(string, ${TEXTS})` },
    },
    'kubernetes.AdmissionRequest': {
      fields: {
        uid: 'string',
        kind: KIND,
        resource: RESOURCE,
        subResource: 'string',
        requestKind: KIND,
        requestResource: RESOURCE,
        requestSubResource: 'string',
        name: 'string',
        namespace: 'string',
        operation: 'string',
        userInfo: 'kubernetes.UserInfo',
        object: 'dyn',
        oldObject: 'dyn',
        dryRun: 'bool',
        options: 'dyn',
      },
    },
    'kubernetes.Namespace': {
      fields: {
        metadata: 'kubernetes.NamespaceMetadata',
        spec: 'kubernetes.NamespaceSpec',
        status: 'kubernetes.NamespaceStatus',
      },
    },
    'kubernetes.NamespaceMetadata': {
      fields: {
        name: 'string',
        generateName: 'string',
        namespace: 'string',
        labels: 'map(string, string)',
        annotations: 'map(string, string)',
        uid: 'string',
        UID: 'string',
        creationTimestamp: 'dyn',
        deletionGracePeriodSeconds: 'int',
        deletionTimestamp: 'dyn',
        generation: 'int',
        resourceVersion: 'string',
        finalizers: TEXTS,
      },
    },
    'kubernetes.NamespaceSpec': { fields: { finalizers: TEXTS } },
    'kubernetes.NamespaceStatus': { fields: { phase: 'string', conditions: 'list(dyn)' } },
  },
};

export const exceptionsLibrary: Library = {
  variables: { exceptions: 'kyverno.Exceptions' },
  objects: { 'kyverno.Exceptions': { fields: { allowedImages: TEXTS, allowedValues: TEXTS } } },
};

export const paramsLibrary: Library = { variables: { params: 'dyn' } };
