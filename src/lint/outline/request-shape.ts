import { OPERATIONS } from '../../kube/admission.ts';
import type { Schema } from '../../kube/openapi.ts';
import { oneOf, record, TEXT, type Shapes } from '../shapes.ts';

const TEXTS: Schema = { type: 'array', items: TEXT };
const KIND = record('GroupVersionKind', { group: TEXT, version: TEXT, kind: TEXT });
const RESOURCE = record('GroupVersionResource', { group: TEXT, version: TEXT, resource: TEXT });

export function requestShape(subject: Shapes): Schema {
  return record('the request', {
    uid: TEXT,
    kind: KIND,
    resource: RESOURCE,
    subResource: TEXT,
    requestKind: KIND,
    requestResource: RESOURCE,
    requestSubResource: TEXT,
    name: TEXT,
    namespace: TEXT,
    operation: { type: 'string', enum: [...OPERATIONS, 'BACKGROUND'] },
    userInfo: record('UserInfo', {
      username: TEXT,
      uid: TEXT,
      groups: TEXTS,
      extra: { type: 'object', additionalProperties: TEXTS },
    }),
    roles: TEXTS,
    clusterRoles: TEXTS,
    object: oneOf(subject),
    oldObject: oneOf(subject),
    dryRun: { type: 'boolean' },
    options: {},
  });
}
