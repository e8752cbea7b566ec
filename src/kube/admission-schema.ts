// Lint, the converter and the prover each build a schema of `request` from these parts, and add the fields that they model.
import type { Schema } from './openapi.ts';

const TEXT: Schema = { type: 'string' };
const TEXTS: Schema = { type: 'array', items: TEXT };

function struct(title: string, ...fields: string[]): Schema {
  const properties = Object.fromEntries(fields.map((name) => [name, TEXT]));
  return { type: 'object', title, properties, required: fields };
}

const KIND = struct('GroupVersionKind', 'group', 'version', 'kind');
const RESOURCE = struct('GroupVersionResource', 'group', 'version', 'resource');

/** The fields of an AdmissionRequest that say which resource it is about. */
export const REQUEST_ADDRESS_FIELDS: Readonly<Record<string, Schema>> = {
  kind: KIND,
  resource: RESOURCE,
  subResource: TEXT,
  requestKind: KIND,
  requestResource: RESOURCE,
  requestSubResource: TEXT,
  name: TEXT,
  namespace: TEXT,
};

export const USER_INFO_FIELDS: Readonly<Record<string, Schema>> = {
  username: TEXT,
  uid: TEXT,
  groups: TEXTS,
  extra: { type: 'object', additionalProperties: TEXTS },
};
