import { Handle, type Value } from '../../../cel/index.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import { isObject, type Json, type JsonObject, own } from '../../../values/json.ts';
import { ALLOWED, type Protocol, responseMethods } from './authorization.ts';

const RESPONSE = 'envoy.service.auth.v3.CheckResponse';
const OK = 'envoy.service.auth.v3.OkHttpResponse';
const DENIED = 'envoy.service.auth.v3.DeniedHttpResponse';
const HEADER = 'envoy.config.core.v3.HeaderValueOption';
const QUERY = 'envoy.config.core.v3.QueryParameter';

const PEER = {
  address: { socket_address: { address: '', port_value: 0 } },
  service: '',
  labels: {},
  principal: '',
  certificate: '',
};

/** A protobuf field that is not set reads as its zero value. */
const UNSET = {
  attributes: {
    source: PEER,
    destination: PEER,
    request: {
      http: {
        id: '',
        method: '',
        headers: {},
        path: '',
        host: '',
        scheme: '',
        query: '',
        fragment: '',
        size: 0,
        protocol: '',
        body: '',
      },
    },
    context_extensions: {},
    metadata_context: { filter_metadata: {} },
    route_metadata_context: { filter_metadata: {} },
    tls_session: { sni: '' },
  },
};

/** Protobuf's JSON form writes a field's name in camel case or as declared, and a 64-bit integer as text. */
function readMessage(given: Json | undefined, unset: JsonObject): JsonObject {
  const fields = isObject(given) ? given : {};
  const message = { ...fields };
  for (const [name, zero] of Object.entries(unset)) {
    const value =
      own(fields, name) ??
      own(
        fields,
        name.replaceAll(/_(.)/g, (_, next: string) => next.toUpperCase()),
      );
    if (isObject(zero)) message[name] = readMessage(value, zero);
    else message[name] = zero === 0 ? Number(value ?? 0) : (value ?? zero);
  }
  return message;
}

// A result says only whether the request is allowed, so what would be sent on to the proxy is checked and not kept.
const DECORATIONS = {
  [OK]: [
    `WithHeader(${HEADER})`,
    'WithHeader(string, string)',
    'WithoutHeader(string)',
    `WithResponseHeader(${HEADER})`,
    'WithResponseHeader(string, string)',
    `WithQueryParam(${QUERY})`,
    'WithQueryParam(string, string)',
    'WithoutQueryParam(string)',
  ],
  [DENIED]: ['WithBody(string)', `WithHeader(${HEADER})`, 'WithHeader(string, string)'],
  [HEADER]: ['KeepEmptyValue()', 'KeepEmptyValue(bool)'],
  [RESPONSE]: ['WithMessage(string)', 'WithMetadata(map(string, dyn))'],
};

export const envoyProtocol: Protocol = {
  responseType: RESPONSE,
  library: {
    objects: { [RESPONSE]: { fields: {} } },
    get functions() {
      return {
        [`envoy.Allowed(): ${OK}`]: () => new Handle(OK, ALLOWED),
        [`envoy.Denied(int): ${DENIED}`]: (code: number) =>
          new Handle<Outcome>(DENIED, { status: 'fail', message: `request denied with status code ${code}` }),
        [`envoy.Header(string, string): ${HEADER}`]: () => new Handle(HEADER, undefined),
        [`envoy.QueryParam(string, string): ${QUERY}`]: () => new Handle(QUERY, undefined),
        ...responseMethods(RESPONSE, OK, DENIED),
        ...Object.fromEntries(
          Object.entries(DECORATIONS).flatMap(([type, methods]) =>
            methods.map((method) => [`<${type}>.${method}: ${type}`, (self: Value) => self]),
          ),
        ),
      };
    },
  },
  read: (payload) => readMessage(payload, UNSET),
};
