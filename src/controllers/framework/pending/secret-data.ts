import type { Document } from '../../../policy/document.ts';
import { isObject, type Json } from '../../../values/json.ts';
import type { PendingRequest } from './record.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

// Judged by the text, so each of these errs towards "may": a rule must never find missing what it reads.
const REACHES_DATA = [
  /\bdata\b|last-applied/,
  /\b(?:o|oldO)bject\b(?!\.(?:apiVersion|kind|type|metadata\.(?:name|namespace|uid|labels|ownerReferences|annotations[.[])))/,
  /\brequest\b(?!\.\w)/,
];
/** In a query, these may stand for the whole context. */
const WILDCARD = /[@*]/;

/** Whether a policy or exception may read more of a Secret than its type and metadata. */
export function mayReadSecretData({ value }: Document): boolean {
  return mayRead(value.spec, '');
}

function mayRead(value: Json | undefined, field: string): boolean {
  if (Array.isArray(value)) return value.some((item) => mayRead(item, field));
  if (isObject(value)) {
    return Object.entries(value).some(([key, item]) => (key.includes('{{') && mayRead(key, '')) || mayRead(item, key));
  }
  if (typeof value !== 'string') return false;
  const isQuery = value.includes('{{') || field === 'jmesPath' || field === 'list';
  return REACHES_DATA.some((pattern) => pattern.test(value)) || (isQuery && WILDCARD.test(value));
}

/** A record is not stored or guarded as a Secret is. kubectl keeps a second copy of the data in an annotation. */
export function withoutSecretData(request: PendingRequest): PendingRequest {
  const { admission } = request;
  if (admission.resource.group !== '' || admission.resource.resource !== 'secrets' || !admission.oldObject)
    return request;
  const { data: _data, metadata = {}, ...rest } = admission.oldObject;
  const { [LAST_APPLIED]: _copy, ...annotations } = metadata.annotations ?? {};
  const oldObject = { ...rest, metadata: { ...metadata, ...(metadata.annotations && { annotations }) } };
  return { ...request, admission: { ...admission, oldObject } };
}
