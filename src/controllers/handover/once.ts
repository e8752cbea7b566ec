// Kubernetes cannot move a mutation from one webhook configuration to another in one step. So during a hand-over Thyra
// mutates after Kyverno, and takes out of its patch whatever Kyverno has already done.
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { deepEqual, isObject, own, type Json } from '../../values/json.ts';
import { diff } from '../../values/json/diff.ts';
import { applyPatch, toPatchOperations } from '../../values/json/patch.ts';
import { formatJson, parseJson } from '../../values/json/text.ts';
import { meter, metered, unitsSpent } from '../../values/meter.ts';
import type { WebhookState } from './kyverno.ts';

const MAX_STEPS = 50_000_000;

type Mutate = (admission: AdmissionRequest) => Promise<AdmissionResponse>;

/** `response` is what `mutate` gave for the request. Gives the response by which each mutation applies once. */
export async function mutateOnce(
  admission: AdmissionRequest,
  response: AdmissionResponse,
  kyverno: WebhookState,
  mutate: Mutate,
): Promise<AdmissionResponse> {
  const { object, uid } = admission;
  if (kyverno === 'off' || !object) return response;
  const { patch: _patch, patchType: _type, ...unpatched } = response;
  const patched = patchedBy(response, object);
  const once = withinLimit(object, patched) as Resource;
  if (deepEqual(once, object) || (kyverno === 'on' && !deepEqual(once, patched))) return unpatched;

  // A mutation such as `replicas + 1` leaves no sign of having run, and a second run changes the object again.
  const twice = withinLimit(once, patchedBy(await mutate({ ...admission, object: once }), once));
  if (deepEqual(twice, once))
    return { ...response, patch: Buffer.from(formatJson(diff(object, once))).toString('base64') };
  if (kyverno === 'on') return unpatched;
  // Kubernetes' clients send the request again by themselves when they are told to wait.
  const message = 'mutation is being handed over between Kyverno and Thyra; try again in a few seconds';
  return {
    uid,
    allowed: false,
    status: { status: 'Failure', code: 429, reason: 'TooManyRequests', message, details: { retryAfterSeconds: 2 } },
  };
}

/** Each new item of a list is compared with each old one. */
function withinLimit(before: Json, after: Json): Json {
  const started = unitsSpent();
  const check = (): void => {
    if (unitsSpent() - started <= MAX_STEPS) return;
    throw new Error(`to find what Kyverno has already mutated takes more than the limit of ${MAX_STEPS} steps`);
  };
  return metered(check, () => withoutRepeats(before, after));
}

function patchedBy({ patch }: AdmissionResponse, object: Resource): Json {
  return patch ? applyPatch(object, toPatchOperations(parseJson(Buffer.from(patch, 'base64').toString()))) : object;
}

/** `after`, without the list items that `before` already had, and without a prefix or suffix that it already had. */
export function withoutRepeats(before: Json | undefined, after: Json): Json {
  if (typeof before === 'string' && typeof after === 'string') {
    const at = before ? after.indexOf(before) : -1;
    const isRepeat =
      at >= 0 && before.startsWith(after.slice(0, at)) && before.endsWith(after.slice(at + before.length));
    return isRepeat ? before : after;
  }
  if (isObject(before) && isObject(after)) {
    return Object.fromEntries(
      Object.entries(after).map(([key, value]) => [key, withoutRepeats(own(before, key), value)]),
    );
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return after;
  const kept = after.length > before.length ? withoutRepeatedItems(before, after) : after;
  return kept.length === before.length ? kept.map((item, at) => withoutRepeats(before[at], item)) : kept;
}

function withoutRepeatedItems(before: readonly Json[], after: readonly Json[]): Json[] {
  const unseen = [...before];
  const isOld = after.map((item) => {
    const at = unseen.findIndex((old) => deepEqual(old, item));
    meter(1 + (at < 0 ? unseen.length : at));
    return at >= 0 && unseen.splice(at, 1).length > 0;
  });
  return after.filter((item, at) => isOld[at] || !before.some((old) => holds(old, item)));
}

/** The API server fills in defaults after each webhook, so an item that Kyverno added has more fields than the patch. */
function holds(whole: Json | undefined, part: Json): boolean {
  meter(1);
  if (isObject(whole) && isObject(part))
    return Object.entries(part).every(([key, value]) => holds(own(whole, key), value));
  if (Array.isArray(whole) && Array.isArray(part)) return part.every((item) => whole.some((each) => holds(each, item)));
  return deepEqual(whole, part);
}
