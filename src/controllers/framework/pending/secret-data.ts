import { LAST_APPLIED } from '../../../runtime/reads.ts';
import type { PendingRequest } from './record.ts';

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
