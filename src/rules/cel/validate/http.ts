import { Bytes, Handle, type Value } from '../../../cel/index.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import { decodeBase64 } from '../../../values/text/base64.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type JsonObject, valueAt } from '../../../values/json.ts';
import { ALLOWED, type Protocol, responseMethods } from './authorization.ts';

const RESPONSE = 'http.CheckResponse';
const OK = 'http.CheckResponseOk';
const DENIED = 'http.CheckResponseDenied';

const UNSET = {
  method: '',
  header: {},
  host: '',
  protocol: '',
  contentLength: 0,
  body: '',
  scheme: '',
  path: '',
  query: {},
  fragment: '',
};

function header(attributes: JsonObject, name: string): Value {
  const headers = attributes['header'];
  const found = Object.entries(isObject(headers) ? headers : {}).find(
    ([key]) => key.toLowerCase() === name.toLowerCase(),
  );
  return found?.[1] ?? [];
}

export const httpProtocol: Protocol = {
  responseType: RESPONSE,
  library: {
    objects: { [RESPONSE]: { fields: {} } },
    functions: {
      [`http.Allowed(): ${OK}`]: () => new Handle(OK, ALLOWED),
      [`http.Denied(string): ${DENIED}`]: (reason: string) =>
        new Handle<Outcome>(DENIED, { status: 'fail', message: `request denied, reason: ${reason}` }),
      ...responseMethods(RESPONSE, OK, DENIED),
      '<map(string, dyn)>.Header(string): list(string)': header,
      '<map(string, dyn)>.QueryParam(string): list(string)': (attributes: JsonObject, name: string) =>
        valueAt(attributes, ['query', name]) ?? [],
    },
  },
  read(payload) {
    const attributes = valueAt(payload, ['attributes']);
    const fields = { ...UNSET, ...(isObject(attributes) && attributes) };
    const body = decodeBase64(String(fields.body ?? ''));
    if (!body) throw new EvaluationError('attributes.body must be base64');
    return { attributes: { ...fields, body: new Bytes(body) } };
  },
};
