// An UpdateRequest is not encrypted at rest or guarded as a Secret is, so a record about a Secret is encrypted.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { tolerate } from '../../../cluster/api-error.ts';
import { SECRETS } from '../../../cluster/core-types.ts';
import { objectAt } from '../../../values/json.ts';
import type { Host } from '../host.ts';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The key is in the Secret `NAME-records`, which the first replica that needs it creates. */
export async function sealingKey(host: Host): Promise<Buffer> {
  const { api } = host.cluster;
  const [collection, name] = [{ ...SECRETS, namespace: host.namespace }, `${host.name}-records`];
  const fresh = { metadata: { name }, data: { key: randomBytes(32).toString('base64') } };
  const secret = (await api.get({ ...collection, name })) ?? (await tolerate(api.create(collection, fresh), 409));
  return secret ? Buffer.from(String(objectAt(secret, 'data').key), 'base64') : sealingKey(host);
}

/** `context` names what the bytes belong to. They open under no other, so they cannot be moved to another record. */
export function seal(key: Buffer, context: string, plain: Buffer): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(context));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function unseal(key: Buffer, context: string, sealed: Buffer): Buffer {
  const decipher = createDecipheriv(CIPHER, key, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}
