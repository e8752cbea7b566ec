import type { AdmissionRequest } from '../../kube/admission.ts';
import { formatJson } from '../../values/json/text.ts';

/** Turns a request back into the bytes of a review, for the thread of large reviews. */
export function reviewBody(request: AdmissionRequest): Buffer {
  return Buffer.from(formatJson({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }));
}
