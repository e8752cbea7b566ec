import { type Json, type JsonObject, valueAt } from '../values/json.ts';

/** The sources of registry credentials that belong to the host, under Kyverno's names for them. */
export const CREDENTIAL_PROVIDERS = ['default', 'google', 'amazon', 'azure', 'github'];

/** A Secret is `name`, in the engine's namespace or else the policy's, or `namespace/name`. */
export type RegistryCredentials = { secrets?: string[]; providers?: string[]; allowInsecureRegistry?: boolean };

export type ImageQuery = {
  reference: string;
  credentials?: RegistryCredentials;
  /** The pull Secrets that the resource names, as `namespace/name`. One that cannot be read is passed over. */
  pullSecrets?: string[];
  /** This is set for a namespaced policy, which may use the Secrets of this namespace and no other credentials. */
  confinedTo?: string;
};

/** Each field that is given must match. `subject` and `issuer` may hold wildcards unless the identity is `literal`. */
export type Identity = {
  subject?: string;
  subjectRegExp?: string;
  issuer?: string;
  issuerRegExp?: string;
  literal?: boolean;
};

/** What to trust in place of the host's Sigstore trust root, and which proofs to do without. */
export type Transparency = {
  rekorUrl?: string;
  rekorKey?: string;
  ignoreTlog?: boolean;
  ctlogKey?: string;
  ignoreSct?: boolean;
  /** A signature must then have a timestamp from this authority. */
  tsaChain?: string;
  /** A Sigstore trusted root, as JSON. */
  trustedRoot?: string;
  /** `root` is a root.json in base64, and `rootUrl` the address of one. */
  tuf?: { mirror?: string; root?: string; rootUrl?: string };
};

type Common = {
  /** What the signature must say, beside the digest. */
  annotations?: Record<string, string>;
  /** Where signatures are kept, if not beside the image. */
  repository?: string;
};

/** With no `key` or `certificate`, the signature's own certificate must lead to `roots`, or else to Fulcio. */
export type CosignSigner = Common &
  Transparency & {
    scheme: 'cosign';
    /** Where to look: under the `.sig` and `.att` tags, among classic referrers, or in Sigstore bundles. */
    formats: ('tags' | 'referrers' | 'bundles')[];
    tagPrefix?: string;
    /** This is PEM text, or the URI of a key in a KMS. */
    key?: string;
    hash?: string;
    /** The RSA key signs with PSS padding. Only a KMS says so. */
    pss?: boolean;
    /** The Ed25519 key signs the hash of the message. Only a KMS says so. */
    prehashed?: boolean;
    certificate?: string;
    roots?: string;
    /** One must match, unless there are none. */
    identities?: Identity[];
    extensions?: Record<string, string>;
  };

export type NotarySigner = Common & { scheme: 'notary'; certificates: string; tsaCertificates?: string };

/** `unsigned` reads a referrer and verifies nothing. */
export type Signer = CosignSigner | NotarySigner | (Common & { scheme: 'unsigned' });

/** `reference` has a digest. */
export type VerifyQuery = ImageQuery & {
  signer: Signer;
  /** The predicate type or artifact type of the statements that are wanted. Without it, the image's own signature. */
  attestation?: string;
  /** `only` refuses whatever is not in the cache, without asking a registry about it. */
  cache?: 'use' | 'only' | 'bypass';
};

/** The signed annotations of a resource, without their domain, or else the image that holds the manifests. */
export type ManifestQuery = Omit<ImageQuery, 'reference'> & {
  signer: CosignSigner;
  source: { annotations: Record<string, string> } | { reference: string };
};

/** A definite no. A registry that cannot be asked is not one: the port throws, and `failurePolicy` decides. */
export type ImageRefusal = {
  refused: string;
  /** The evidence could not be read, so the cause lies with credentials and not with the image. */
  accessDenied?: boolean;
};

type Answer<T> = T | ImageRefusal | Promise<T | ImageRefusal>;

export interface SignaturePorts {
  /** What a tag points to now. */
  resolve(query: ImageQuery): Answer<{ digest: string }>;
  /** Each statement has a `predicate`. */
  verify(query: VerifyQuery): Answer<{ statements: JsonObject[] }>;
  /** Each text is a YAML file that the signer has signed. */
  readSignedManifests(query: ManifestQuery): Answer<{ texts: string[] }>;
}

export interface ImagePorts {
  /** The value of an `imageRegistry` context entry: image, resolvedImage, registry, manifest, configData and so on. */
  data(query: ImageQuery): JsonObject | Promise<JsonObject>;
  /** A host that cannot check signatures leaves this out. */
  signatures?: SignaturePorts;
}

/** Cosign's names for the first of Fulcio's certificate extensions, in the order of their numbers. */
export const EXTENSION_NAMES = [
  'oidcIssuer',
  'githubWorkflowTrigger',
  'githubWorkflowSha',
  'githubWorkflowName',
  'githubWorkflowRepository',
  'githubWorkflowRef',
];

/** The OID of a Fulcio extension that is given by name or by OID. */
export function extensionId(key: string): string | undefined {
  if (/^1\.3\.6\.1\.4\.1\.57264\.1\.[1-9]\d*$/.test(key)) return key;
  const index = EXTENSION_NAMES.indexOf(key);
  return index < 0 ? undefined : `1.3.6.1.4.1.57264.1.${index + 1}`;
}

/** Names the first annotation that an attestor demands and does not find. */
export function annotationMismatch(
  found: Json | undefined,
  wanted: Readonly<Record<string, string>> = {},
): string | undefined {
  const missed = Object.keys(wanted).find((key) => valueAt(found, [key]) !== wanted[key]);
  return missed === undefined ? undefined : `annotations mismatch: expected ${wanted[missed]} for key ${missed}`;
}
