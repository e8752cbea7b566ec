import type { ImageRefusal } from '../../../runtime/image-ports.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { hasVariables } from '../variables/syntax.ts';
import { isKmsUri, parseKmsUri } from './kms-uri.ts';

const SECRET_REFERENCE = /^k8s:\/\/([^/]+)\/([^/]+)$/;
const PEM_START = '-----BEGIN PUBLIC KEY-----';
const KEY_FORMS =
  'a key must be a PEM public key, k8s://NAMESPACE/NAME, or an awskms, gcpkms, azurekms or hashivault URI';
const HASHES = ['sha224', 'sha256', 'sha384', 'sha512'];

/** Several PEM keys in one field are several signers. */
export function splitKeys(text: string): string[] {
  const blocks = text.split(PEM_START).slice(1);
  return blocks.length > 0 ? blocks.map((block) => PEM_START + block) : [text.trim()];
}

/** Reads the `cosign.pub` of the Secret that `k8s://NAMESPACE/NAME` names. PEM and KMS URIs go to the port as they are. */
export function loadKey(text: string, scope: Scope): { key: string } | ImageRefusal {
  if (text.includes(PEM_START)) return { key: text };
  if (isKmsUri(text.trim())) return { key: text.trim() };
  const [, namespace, name] = SECRET_REFERENCE.exec(text.trim()) ?? [];
  if (!namespace || !name) return { refused: KEY_FORMS };
  // The author of a namespaced policy is asked only for the Secrets that its text states.
  const isStated = scope.rule.reads.lookups.some((each) => each.kind === 'Secret' && (each.name ?? name) === name);
  if (scope.policy.namespace && !isStated) return { refused: 'a namespaced policy must write out k8s:// in its key' };
  const key = scope.client.publicKey(namespace, name, 'cosign.pub');
  return key ? { key } : { refused: `there is no Secret ${namespace}/${name} with a cosign.pub` };
}

/** Notes that a rule uses these Secrets, each given as `name` or `namespace/name`, as credentials or keys. */
export function noteSecrets(references: readonly string[] | undefined, { reads }: SourceLocation): void {
  for (const reference of references ?? []) {
    const [name, namespace] = hasVariables(reference) ? [] : reference.split('/').reverse();
    // The rule's expressions never see a login, and a public key is no secret.
    reads.lookUp({ verb: 'get', apiVersion: 'v1', kind: 'Secret', namespace, name }, false);
  }
}

export function checkKey(text: string | undefined, location: SourceLocation): void {
  if (text?.trim().startsWith('k8s://')) noteSecrets([text.trim().slice('k8s://'.length)], location);
  if (!text || hasVariables(text) || text.includes(PEM_START) || SECRET_REFERENCE.test(text.trim())) return;
  const name = isKmsUri(text.trim()) ? parseKmsUri(text.trim()) : undefined;
  if (!name) location.error(KEY_FORMS);
  else if ('expected' in name) location.error(`a KMS key must be ${name.expected}`);
}

export function checkHash(name: string | undefined, location: SourceLocation): void {
  if (name && !HASHES.includes(name)) location.error(`the signature algorithm must be one of ${HASHES.join(', ')}`);
}
