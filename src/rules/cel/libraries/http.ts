import { Handle, type Library, toJson, type Value } from '../../../cel/index.ts';
import type { HttpCall } from '../../../runtime/ports.ts';
import { isObject } from '../../../values/json.ts';
import { explained } from '../faults.ts';
import { HTTP_CONTEXT, type PolicyActivation } from '../run.ts';
import { inBothSpellings, toTextMap } from './calls.ts';

const HEADERS = 'map(string, string)';

/** It carries a CA bundle. */
type Client = Handle<string | undefined>;

function send({ host }: PolicyActivation, client: Client, call: HttpCall, headers: Value = {}): Value {
  const { status, body } = explained('request failed', () =>
    host.scope.client.http({ ...call, headers: toTextMap(headers, 'headers'), caBundle: client.value }),
  );
  if (!isObject(body)) return { body, statusCode: status };
  const reply = { ...body, statusCode: status };
  // Kyverno gives the fields of a real reply directly and those of a mocked one under `body`. Either is readable here.
  return Object.hasOwn(body, 'body') ? reply : Object.defineProperty(reply, 'body', { value: body });
}

function get(run: PolicyActivation, client: Client, url: string, headers?: Value): Value {
  return send(run, client, { method: 'GET', url }, headers);
}

function post(run: PolicyActivation, client: Client, url: string, body: Value, headers?: Value): Value {
  return send(run, client, { method: 'POST', url, body: toJson(body) }, headers);
}

export const httpLibrary: Library = {
  // A variable and not a constant, so that a program tells whether it makes calls.
  variables: { http: HTTP_CONTEXT },
  get hostFunctions() {
    return inBothSpellings(HTTP_CONTEXT, {
      'Get(string): dyn': get,
      [`Get(string, ${HEADERS}): dyn`]: get,
      'Post(string, dyn): dyn': post,
      [`Post(string, dyn, ${HEADERS}): dyn`]: post,
      [`Client(string): ${HTTP_CONTEXT}`]: (_run: PolicyActivation, client: Client, caBundle: string) =>
        caBundle ? new Handle(HTTP_CONTEXT, caBundle) : client,
    });
  },
};
