import { namedExpression } from './admission.ts';
import { about, flag, list, object, text, textMap, type Infer, type Typed } from './builder.ts';
import { podControllers, status, validatingFields } from './cel-policies.ts';
import { registryCredentials } from './context.ts';
import { objectFields } from './kubernetes.ts';
import { digestFields, identityFields, keylessFields } from './verify-images.ts';

const textOrExpression = object(
  'Text, written out or computed.',
  { value: text('The text.'), expression: text('CEL that gives the text.') },
  { exactlyOne: ['value', 'expression'] },
);

const cosign = object('A Cosign signer.', {
  key: object('A public key.', {
    data: text('The PEM key.'),
    expression: text('CEL that gives the PEM key.'),
    kms: text('The URI of a key in a key management service.'),
    hashAlgorithm: text('sha224, sha256, sha384 or sha512.'),
  }),
  keyless: object(
    'Sigstore identities.',
    {
      identities: list(
        'One must have signed.',
        object('An identity.', { ...identityFields, subjectExpression: text('CEL that gives the identity.') }),
      ),
      ...keylessFields,
    },
    { required: ['identities'] },
  ),
  certificate: object('A certificate.', {
    cert: about('The PEM certificate of the signer.', textOrExpression),
    certChain: about('PEM certificates to trust.', textOrExpression),
  }),
  annotations: textMap('Annotations that the signature must carry.'),
  ctlog: object('The transparency logs.', {
    url: text('The address of Rekor.'),
    rekorPubKey: text('The PEM public key of Rekor.'),
    ctLogPubKey: text('The PEM public key of the certificate log.'),
    tsaCertChain: text('PEM certificates of the timestamp authority.'),
    insecureIgnoreTlog: flag('Whether to accept a signature that is not logged.'),
    insecureIgnoreSCT: flag('Whether to accept a certificate with no proof of logging.'),
  }),
  source: object('Where signatures are kept.', {
    repository: text('The repository.'),
    tagPrefix: text('The prefix of their tags.'),
    PullSecrets: list(
      'Secrets for that repository.',
      object('A Secret.', { name: text('Its name.', { default: '' }) }),
    ),
  }),
  trustedRoot: about('A Sigstore trusted root, as JSON.', textOrExpression),
  tuf: object('A TUF repository that serves the trusted root.', {
    mirror: text('Its address.'),
    root: object('Its first root.json.', { data: text('In base64.'), path: text('A file or URL.') }),
  }),
});

const notary = object('A Notary signer.', {
  certs: about('PEM certificates to trust.', textOrExpression),
  tsaCerts: about('PEM certificates of the timestamp authority.', textOrExpression),
});

export const imageAttestor = object(
  'A signer.',
  { name: text('Expressions read it as attestors.NAME.'), cosign, notary },
  { required: ['name'], exactlyOne: ['cosign', 'notary'] },
);

export const imageAttestation = object(
  'A statement about an image.',
  {
    name: text('Expressions read it as attestations.NAME.'),
    intoto: object('An in-toto attestation.', { type: text('Its predicate type.') }, { required: ['type'] }),
    referrer: object('An OCI referrer.', { type: text('Its artifact type.') }, { required: ['type'] }),
  },
  { required: ['name'] },
);

const digestChecks = object('Checks on every matching image.', digestFields);
const validationConfigurations: Typed<Infer<typeof digestChecks>> = { ...digestChecks, default: {} };

const spec = object(
  'The policy.',
  {
    ...validatingFields,
    attestors: list('The signers that expressions may name.', imageAttestor),
    attestations: list('The statements that expressions may name.', imageAttestation),
    matchImageReferences: list(
      'The images to check.',
      object(
        'Selects images.',
        { glob: text('A pattern.'), expression: text('CEL on ref.') },
        { exactlyOne: ['glob', 'expression'] },
      ),
    ),
    images: list('More places where images are found.', namedExpression),
    credentials: registryCredentials,
    validationConfigurations,
    autogen: object('What to derive from the policy.', { podControllers }),
  },
  { required: ['attestors', 'validations'] },
);

export const imageValidatingPolicy = object(
  'Checks image signatures and attestations with CEL.',
  { ...objectFields, spec, status },
  { required: ['spec'] },
);
