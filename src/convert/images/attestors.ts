import type { Attestor, ImageVerification } from '../../policy/types.ts';
import { hasVariables } from '../../rules/classic/variables/syntax.ts';
import type { Json, JsonObject } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { wildcardRegex } from '../cel/text.ts';
import { withoutUnset } from '../manifest.ts';
import { refuse } from '../refusal.ts';

/** Turns a text with variables into a CEL expression of the policy. */
export type Express = (template: string) => string;

/** Translates an attestor of `verifyImages` into one of an ImageValidatingPolicy, without its name. */
export function translateAttestor(attestor: Attestor, entry: ImageVerification, express: Express): JsonObject {
  const written = entry.type === 'Notary' ? notaryOf(attestor, entry, express) : cosignOf(attestor, entry, express);
  if (holdsVariable(written)) refuse('a variable in an attestor, other than in its key, certificates or subject');
  return written;
}

/** Whether a variable is left in a field that the CEL kind takes as it is written. */
export function holdsVariable(value: Json | undefined): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' && hasVariables(value);
  return Object.entries(value).some(([key, item]) => !/expression$/i.test(key) && holdsVariable(item));
}

function textOrExpression(text: string | undefined, express: Express): JsonObject | undefined {
  if (!text) return undefined;
  return hasVariables(text) ? { expression: express(text) } : { value: text };
}

function notaryOf(attestor: Attestor, entry: ImageVerification, express: Express): JsonObject {
  const { certificates, annotations, repository } = attestor;
  if (Object.keys({ ...entry.annotations, ...annotations }).length > 0 || repository || entry.repository)
    refuse('annotations or a repository for a Notary attestor, which the CEL kind lacks');
  const tsaCerts = textOrExpression(certificates?.ctlog?.tsaCertChain, express);
  const certs = textOrExpression([certificates?.cert, certificates?.certChain].filter(Boolean).join('\n'), express);
  return { notary: withoutUnset({ certs: certs ?? refuse('a Notary attestor with no certificate'), tsaCerts }) };
}

function keyOf({ publicKeys, kms, secret }: NonNullable<Attestor['keys']>, express: Express): JsonObject {
  const text = publicKeys || kms || (secret && `k8s://${secret.namespace}/${secret.name}`);
  if (!text) refuse('an attestor with no key');
  if (hasVariables(text)) return { expression: express(text) };
  return text.includes('BEGIN ') ? { data: text } : { kms: text.trim() };
}

/** In the CEL kind, a plain subject or issuer holds no wildcard. */
function identityOf(
  keyless: NonNullable<Attestor['keyless']>,
  key: 'subject' | 'issuer',
  express: Express,
): JsonObject {
  const [plain, pattern] = [keyless[key] || undefined, keyless[`${key}RegExp`] || undefined];
  if (plain && pattern) refuse(`both ${key} and ${key}RegExp in one attestor`);
  if (plain && key === 'subject' && hasVariables(plain)) {
    if (hasWildcard(plain.replaceAll(/\{\{.*\}\}/g, ''))) refuse('a subject that has both a variable and a wildcard');
    return { subjectExpression: express(plain) };
  }
  if (plain && hasWildcard(plain) && !hasVariables(plain)) return { [`${key}RegExp`]: wildcardRegex(plain) };
  return withoutUnset({ [key]: plain, [`${key}RegExp`]: pattern });
}

function cosignOf(attestor: Attestor, entry: ImageVerification, express: Express): JsonObject {
  const { keys, keyless, certificates, annotations, repository, signatureAlgorithm } = attestor;
  const { rekor, ctlog } = keys ?? keyless ?? certificates ?? {};
  // The API server fills in sha256 at both levels, so another value is the one that was written.
  const hashAlgorithm = [keys?.signatureAlgorithm, signatureAlgorithm].find((name) => name && name !== 'sha256');
  const unlessEmpty = (fields: Record<string, unknown>): JsonObject | undefined =>
    Object.keys(withoutUnset(fields)).length > 0 ? withoutUnset(fields) : undefined;
  const cosign = withoutUnset({
    key: keys && withoutUnset({ ...keyOf(keys, express), hashAlgorithm }),
    keyless:
      keyless &&
      withoutUnset({
        identities: [{ ...identityOf(keyless, 'issuer', express), ...identityOf(keyless, 'subject', express) }],
        roots: keyless.roots,
        additionalExtensions: keyless.additionalExtensions,
      }),
    certificate:
      certificates &&
      withoutUnset({
        cert: textOrExpression(certificates.cert, express),
        certChain: textOrExpression(certificates.certChain, express),
      }),
    annotations: unlessEmpty({ ...entry.annotations, ...annotations }),
    source: unlessEmpty({ repository: repository ?? entry.repository }),
    ctlog: unlessEmpty({
      url: rekor?.url,
      rekorPubKey: rekor?.pubkey,
      insecureIgnoreTlog: rekor?.ignoreTlog,
      ctLogPubKey: ctlog?.pubkey,
      insecureIgnoreSCT: ctlog?.ignoreSCT,
      tsaCertChain: ctlog?.tsaCertChain,
    }),
  });
  return { cosign };
}
