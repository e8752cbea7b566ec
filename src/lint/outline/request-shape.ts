import { REQUEST_ADDRESS_FIELDS, USER_INFO_FIELDS } from '../../kube/admission-schema.ts';
import { OPERATIONS } from '../../kube/admission.ts';
import type { Schema } from '../../kube/openapi.ts';
import { oneOf, record, TEXT, type Shapes } from '../shapes.ts';

const TEXTS: Schema = { type: 'array', items: TEXT };

export function requestShape(subject: Shapes): Schema {
  return record('the request', {
    uid: TEXT,
    ...REQUEST_ADDRESS_FIELDS,
    operation: { type: 'string', enum: [...OPERATIONS, 'BACKGROUND'] },
    userInfo: record('UserInfo', USER_INFO_FIELDS),
    roles: TEXTS,
    clusterRoles: TEXTS,
    object: oneOf(subject),
    oldObject: oneOf(subject),
    dryRun: { type: 'boolean' },
    options: {},
  });
}
