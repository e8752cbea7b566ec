import type { ImageAttestor } from '../../../policy/types.ts';
import type { CosignSigner, Identity, ImageRefusal, Signer } from '../../../runtime/image-ports.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Expressions } from '../expressions.ts';
import type { PolicyActivation } from '../run.ts';
import { checkExactlyOne } from '../../classic/checks.ts';
import { checkExtensions, checkIdentityPatterns } from '../../classic/verify-images/checks.ts';
import { checkHash, checkKey, loadKey, noteSecrets } from '../../classic/verify-images/keys.ts';
import { isRefusal } from '../../classic/verify-images/registry.ts';

type Cosign = NonNullable<ImageAttestor['cosign']>;

type Text = (run: PolicyActivation) => string | undefined;

export interface CompiledAttestor {
  signer(run: PolicyActivation): Signer | ImageRefusal;
  /** These pull Secrets are for the repository that holds its signatures. */
  readonly secrets: readonly string[];
}

export function compileAttestor(
  { cosign, notary }: ImageAttestor,
  expressions: Expressions,
  location: SourceLocation,
): CompiledAttestor {
  if (cosign) {
    const secrets = cosign.source?.PullSecrets?.flatMap(({ name }) => name || []) ?? [];
    noteSecrets(secrets, location);
    return { signer: compileCosign(cosign, expressions, location.at('cosign')), secrets };
  }
  const at = location.at('notary');
  if (!notary?.certs) at.error('certs is required');
  const certificates = compileText(notary?.certs, expressions, at.at('certs'));
  const tsaCertificates = compileText(notary?.tsaCerts, expressions, at.at('tsaCerts'));
  return {
    signer: (run) => ({
      scheme: 'notary',
      certificates: certificates(run) ?? '',
      tsaCertificates: tsaCertificates(run),
    }),
    secrets: [],
  };
}

function compileCosign(cosign: Cosign, expressions: Expressions, location: SourceLocation): CompiledAttestor['signer'] {
  checkCosign(cosign, location);
  const { key, keyless, certificate, ctlog = {}, source = {}, tuf, annotations } = cosign;
  const fixed: CosignSigner = {
    scheme: 'cosign',
    formats: ['bundles', 'tags'],
    annotations,
    repository: source.repository,
    tagPrefix: source.tagPrefix,
    hash: key?.hashAlgorithm || undefined,
    extensions: keyless?.additionalExtensions,
    rekorUrl: ctlog.url || undefined,
    rekorKey: ctlog.rekorPubKey,
    ignoreTlog: ctlog.insecureIgnoreTlog,
    ctlogKey: ctlog.ctLogPubKey,
    ignoreSct: ctlog.insecureIgnoreSCT,
    tsaChain: ctlog.tsaCertChain,
    tuf: tuf && { mirror: tuf.mirror || undefined, root: tuf.root?.data, rootUrl: tuf.root?.path },
  };
  const keyText = compileText(
    { value: key?.data || key?.kms, expression: key?.expression },
    expressions,
    location.at('key'),
  );
  const leaf = compileText(certificate?.cert, expressions, location.at('certificate', 'cert'));
  const chain = compileText(certificate?.certChain, expressions, location.at('certificate', 'certChain'));
  const trustedRoot = compileText(cosign.trustedRoot, expressions, location.at('trustedRoot'));
  const identities = keyless?.identities.map(({ subjectExpression: expression, ...identity }, index) => {
    const at = location.at('keyless', 'identities', index);
    const subject = compileText({ value: identity.subject, expression }, expressions, at, 'subjectExpression');
    return (run: PolicyActivation): Identity => ({ ...identity, subject: subject(run), literal: true });
  });
  return (run) => {
    const common = { ...fixed, trustedRoot: trustedRoot(run) };
    if (identities)
      return { ...common, roots: keyless?.roots, identities: identities.map((identity) => identity(run)) };
    if (!key) return { ...common, certificate: leaf(run), roots: chain(run) };
    const loaded = loadKey(keyText(run) ?? '', run.host.scope);
    return isRefusal(loaded) ? loaded : { ...common, ...loaded };
  };
}

function checkCosign(cosign: Cosign, location: SourceLocation): void {
  const { key, keyless, certificate, tuf } = cosign;
  checkExactlyOne(cosign, ['key', 'keyless', 'certificate'], location);
  if (key) checkExactlyOne(key, ['data', 'kms', 'expression'], location.at('key'));
  checkKey(key?.kms, location.at('key', 'kms'));
  checkKey(key?.data, location.at('key', 'data'));
  checkHash(key?.hashAlgorithm, location.at('key', 'hashAlgorithm'));
  if (certificate && ![certificate.cert, certificate.certChain].some((text) => text?.value || text?.expression)) {
    location.at('certificate').error('cert or certChain is required');
  }
  if (tuf?.root?.path && !/^https?:\/\//.test(tuf.root.path)) {
    location
      .at('tuf', 'root', 'path')
      .error('a policy may not read a file', { fix: 'give the root in data, or as a URL' });
  }
  if (keyless?.identities.length === 0) location.at('keyless', 'identities').error('an identity is required');
  checkExtensions(keyless?.additionalExtensions, location.at('keyless'));
  keyless?.identities.forEach((identity, index) => {
    const at = location.at('keyless', 'identities', index);
    checkIdentityPatterns(identity, at);
    if (identity.subject && identity.subjectExpression) at.error('subject is not enforced beside subjectExpression');
    if (!identity.subject && !identity.subjectRegExp && !identity.subjectExpression) {
      at.warn('with no subject, anyone who can get a certificate from the issuer may sign');
    }
  });
}

/** An expression that gives no text is an error, as an empty subject or chain would accept anyone. */
function compileText(
  source: { value?: string; expression?: string } | undefined,
  expressions: Expressions,
  location: SourceLocation,
  field = 'expression',
): Text {
  const { value, expression } = source ?? {};
  if (!expression) return () => value || undefined;
  const evaluate = expressions.compile(expression, location.at(field), { expect: ['string', 'dyn'] });
  return (run) => {
    const text = evaluate(run);
    if (typeof text !== 'string' || !text)
      throw new EvaluationError(`the attestor's expression '${expression}' gives no text`);
    return text;
  };
}
