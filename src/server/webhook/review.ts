import { parseLongJson } from '../../pacing/slices.ts';
import { OPERATIONS, type AdmissionRequest, type AdmissionResponse } from '../../kube/admission.ts';
import type { PatchOperation } from '../../values/json/patch.ts';
import { formatJson, parseJson } from '../../values/json/text.ts';
import { isObject, type Json } from '../../values/json.ts';
import { TextError, TOO_DEEP } from '../../values/text-error.ts';

const API_VERSION = 'admission.k8s.io/v1';
const MAX_LOGGED_PATHS = 1000;

/** A JSON Patch as a response holds it, with its first paths for the log. */
export interface EncodedPatch {
  readonly base64: string;
  readonly paths: readonly string[];
}

export class MalformedReview extends Error {}

/** The request of an AdmissionReview, with the shape that the engine relies on. Throws a MalformedReview. */
export function parseReview(text: string): AdmissionRequest {
  try {
    return requestOf(parseJson(text));
  } catch (error) {
    throw asMalformed(error);
  }
}

/** As `parseReview`, but other reviews go on meanwhile. */
export async function parseLongReview(body: Buffer): Promise<AdmissionRequest> {
  try {
    return requestOf(await parseLongJson(body));
  } catch (error) {
    throw asMalformed(error);
  }
}

function requestOf(review: Json): AdmissionRequest {
  if (!isObject(review) || review.apiVersion !== API_VERSION || review.kind !== 'AdmissionReview') {
    throw new MalformedReview(`the body is not an AdmissionReview of ${API_VERSION}`);
  }
  const { request } = review;
  if (!isObject(request)) throw new MalformedReview('the review has no request');
  const { uid, kind, resource, operation, object, oldObject } = request;
  demand(typeof uid === 'string' && uid !== '', 'uid', 'text');
  demand((OPERATIONS as readonly unknown[]).includes(operation), 'operation', 'CREATE, UPDATE, DELETE or CONNECT');
  demand(isQualifiedName(kind, 'kind'), 'kind', 'a group, version and kind');
  demand(isQualifiedName(resource, 'resource'), 'resource', 'a group, version and resource');
  demand(request.requestKind == null || isQualifiedName(request.requestKind, 'kind'), 'requestKind', 'like kind');
  demand(
    request.requestResource == null || isQualifiedName(request.requestResource, 'resource'),
    'requestResource',
    'like resource',
  );
  demand(isOptionalText(request.name), 'name', 'text');
  demand(isOptionalText(request.namespace), 'namespace', 'text');
  demand(isOptionalText(request.subResource), 'subResource', 'text');
  demand(isUser((request.userInfo ??= {})), 'userInfo', 'a user name and a list of groups');
  demand(
    object == null ? operation !== 'CREATE' && operation !== 'UPDATE' : isResource(object),
    'object',
    'a resource',
  );
  demand(oldObject == null || isResource(oldObject), 'oldObject', 'a resource');
  return request as AdmissionRequest;
}

/** Gives undefined for a patch that changes nothing. */
export function encodePatch(patch: readonly PatchOperation[]): EncodedPatch | undefined {
  if (patch.length === 0) return undefined;
  const paths = patch.slice(0, MAX_LOGGED_PATHS).map(({ path }) => path);
  return { base64: Buffer.from(formatJson(patch)).toString('base64'), paths };
}

export function formatReview(response: AdmissionResponse): string {
  const { patch } = response;
  // Base64 needs no escapes, and to search a patch of megabytes for them would hold up other reviews.
  const text = patch
    ? `{"patch":"${patch}",${JSON.stringify({ ...response, patch: undefined }).slice(1)}`
    : JSON.stringify(response);
  return `{"apiVersion":"${API_VERSION}","kind":"AdmissionReview","response":${text}}`;
}

function asMalformed(error: unknown): unknown {
  if (!(error instanceof TextError)) return error;
  // The parser's own words may quote the body, and a refusal is logged.
  const cause = error.reason === TOO_DEEP ? TOO_DEEP : `line ${error.line}, column ${error.column}`;
  return new MalformedReview(`the body is not JSON: ${cause}`);
}

function demand(holds: boolean, field: string, wanted: string): void {
  if (!holds) throw new MalformedReview(`request.${field} must be ${wanted}`);
}

function isOptionalText(value: Json | undefined): boolean {
  return value === undefined || typeof value === 'string';
}

function isQualifiedName(value: Json | undefined, name: 'kind' | 'resource'): boolean {
  if (!isObject(value)) return false;
  return (
    typeof (value.group ??= '') === 'string' && typeof value.version === 'string' && typeof value[name] === 'string'
  );
}

function isUser(user: Json): boolean {
  if (!isObject(user) || !isOptionalText(user.username)) return false;
  return user.groups == null || (Array.isArray(user.groups) && user.groups.every(isOptionalText));
}

function isResource(value: Json): boolean {
  return isObject(value) && (value.metadata == null || isObject(value.metadata));
}
