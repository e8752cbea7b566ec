import { decodeBase64Text } from '../values/text/base64.ts';
import { isObject, type Json } from '../values/json.ts';

// Anything shorter would blot out parts of ordinary words, and is no secret.
const MIN_LENGTH = 4;

/** An expression's error may quote its input. This takes out what a Secret or a service's response gave. */
export function redact(message: string, answers: Iterable<unknown>): string {
  const secrets = [...answers].flatMap((answer) => secretsIn(answer as Json | undefined));
  return secrets
    .filter((secret) => secret.length >= MIN_LENGTH && message.includes(secret))
    .sort((left, right) => right.length - left.length)
    .reduce((text, secret) => text.replaceAll(secret, '[redacted]'), message);
}

function secretsIn(answer: Json | undefined): string[] {
  if (Array.isArray(answer)) return answer.flatMap(secretsIn);
  if (!isObject(answer)) return [];
  const { kind, items, data, status, body } = answer;
  if (typeof status === 'number') return textsIn(body);
  if (kind === 'Secret') return textsIn(data).flatMap((text) => [text, decodeBase64Text(text)?.trim() ?? '']);
  // The items of a list from the API server do not say their kind.
  const isSecretList = kind === 'SecretList' && Array.isArray(items);
  return isSecretList ? items.filter(isObject).flatMap((item) => secretsIn({ ...item, kind: 'Secret' })) : [];
}

function textsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
