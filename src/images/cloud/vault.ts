import { createPublicKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { KmsKeyName } from '../../rules/classic/verify-images/kms-uri.ts';
import { valueAt } from '../../values/json.ts';
import { textAt, type CloudApi, type KmsKey } from './api.ts';

/** Reads the newest version of a key in Vault's transit engine, with the variables that cosign reads. */
export async function publicKey(api: CloudApi, { key }: KmsKeyName): Promise<KmsKey> {
  const { VAULT_ADDR, VAULT_TOKEN, VAULT_NAMESPACE, VAULT_CACERT, TRANSIT_SECRET_ENGINE_PATH } = process.env;
  if (!VAULT_ADDR) throw new Error('VAULT_ADDR is not set');
  // The file is read each time, since Vault Agent replaces the token in it.
  const token = VAULT_TOKEN || (await readFile(join(homedir(), '.vault-token'), 'utf8').catch(() => '')).trim();
  if (!token) throw new Error('VAULT_TOKEN is not set, and there is no token in ~/.vault-token');
  const { data } = await api.json({
    url: `${VAULT_ADDR.replace(/\/$/, '')}/v1/${TRANSIT_SECRET_ENGINE_PATH || 'transit'}/keys/${key}`,
    headers: { 'x-vault-token': token, ...(VAULT_NAMESPACE && { 'x-vault-namespace': VAULT_NAMESPACE }) },
    caBundle: VAULT_CACERT && (await readFile(VAULT_CACERT, 'utf8')),
  });
  const text = textAt(data, 'keys', String(valueAt(data, ['latest_version'])), 'public_key');
  if (valueAt(data, ['type']) !== 'ed25519') return { key: text };
  // Vault gives an Ed25519 key as bare bytes, and every other as PEM.
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: Buffer.from(text, 'base64').toString('base64url') };
  const pem = createPublicKey({ key: jwk, format: 'jwk' }).export({ type: 'spki', format: 'pem' }).toString();
  // cosign sends Vault only the hash of a payload, and Ed25519 signs that as if it were the message.
  return { key: pem, prehashed: true };
}
