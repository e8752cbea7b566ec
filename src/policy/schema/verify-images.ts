import {
  choice,
  either,
  flag,
  integer,
  list,
  object,
  text,
  textMap,
  texts,
  type InferFields,
  type Typed,
} from './builder.ts';
import { anyAllConditions, deny } from './conditions.ts';
import { registryCredentials } from './context.ts';

const transparency = {
  rekor: object('The transparency log.', {
    url: text('Its address.'),
    pubkey: text('Its PEM public key.'),
    ignoreTlog: flag('Whether to accept a signature that is not logged.'),
  }),
  ctlog: object('The certificate transparency log.', {
    pubkey: text('Its PEM public key.'),
    ignoreSCT: flag('Whether to accept a certificate with no proof of logging.'),
    tsaCertChain: text('PEM certificates of the timestamp authority.'),
  }),
};

const signatureAlgorithm = text('sha224, sha256, sha384 or sha512.', { default: 'sha256' });
const annotations = textMap('Annotations that the signature must carry.');
const repository = text('Where signatures are kept, if not beside the image.');

export const identityFields = {
  issuer: text('The OIDC issuer.'),
  issuerRegExp: text('A regular expression for the issuer.'),
  subject: text('The identity of the signer.'),
  subjectRegExp: text('A regular expression for the identity.'),
};

export const keylessFields = {
  roots: text('PEM root certificates to trust.'),
  additionalExtensions: textMap('Extensions that the certificate must carry.'),
};

export const digestFields = {
  mutateDigest: flag('Whether to pin the image to its digest.', true),
  verifyDigest: flag('Whether the image must have a digest.', true),
  required: flag('Whether every matching image must have been verified.', true),
};

const attestorFields = {
  keys: object('Public keys.', {
    publicKeys: text('PEM public keys, or k8s://namespace/name.'),
    secret: object(
      'A Secret that holds cosign.pub.',
      { name: text('Its name.'), namespace: text('Its namespace.') },
      { required: ['name', 'namespace'] },
    ),
    kms: text('The URI of a key in a key management service.'),
    signatureAlgorithm,
    ...transparency,
  }),
  certificates: object('Certificates.', {
    cert: text('The PEM certificate of the signer.'),
    certChain: text('PEM certificates to trust.'),
    ...transparency,
  }),
  keyless: object('A Sigstore identity.', { ...identityFields, ...keylessFields, ...transparency }),
  annotations,
  repository,
  signatureAlgorithm,
};

export type Attestor = InferFields<typeof attestorFields> & { attestor?: AttestorSet };

export type AttestorSet = { count?: number; entries?: Attestor[] };

const attestorSet: Typed<AttestorSet> = object('Signers, some or all of whom must have signed.', {
  count: integer('How many must have signed. All by default.', { minimum: 1 }),
  entries: list(
    'The signers.',
    object('A signer.', {
      ...attestorFields,
      attestor: either<AttestorSet>('A nested set of signers.', () => [attestorSet]),
    }),
  ),
});

export const attestors = list('Sets of signers that must all be satisfied.', attestorSet);

export const attestation = object('A signed statement that the image must have.', {
  type: text('The predicate type.'),
  predicateType: text('An older name for type.'),
  name: text('The variable that holds it in validate.'),
  attestors,
  conditions: list('Conditions on the predicate.', anyAllConditions),
});

export const failureAction = choice('Whether a failure is reported or denies the request.', ['Audit', 'Enforce']);

export const imageVerification = object('A check of image signatures and attestations.', {
  type: choice('The signature format. Cosign by default.', ['Cosign', 'SigstoreBundle', 'Notary']),
  imageReferences: texts('Images to check, with wildcards.'),
  skipImageReferences: texts('Images to leave out, with wildcards.'),
  attestors,
  attestations: list('Statements that the image must have.', attestation),
  validate: object('Conditions across the named attestations.', { message: text('What to say on failure.'), deny }),
  failureAction,
  repository,
  cosignOCI11: flag('Whether to find signatures through the OCI referrers API.'),
  imageRegistryCredentials: registryCredentials,
  useCache: flag('Whether an earlier verification may be reused.', true),
  ...digestFields,
  image: text('An older form of imageReferences.'),
  key: text('An older form of attestors, with one public key.'),
  issuer: text('An older form of the keyless issuer.'),
  subject: text('An older form of the keyless subject.'),
  ...keylessFields,
  annotations,
});

export const imageExtractor = object(
  'Where images are found in a resource.',
  {
    path: text('A path with / between steps and * for every item.'),
    name: text('The name under the images variable.'),
    key: text('The field that names each image.'),
    value: text('The field that holds the image.'),
    jmesPath: text('A JMESPath query applied to the value.'),
  },
  { required: ['path'] },
);
