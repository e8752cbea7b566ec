import type { OutboundClient } from '../cluster/outbound.ts';
import type { ImageSettings } from '../images/settings.ts';
import { onBehalfOf, type Requester } from '../pacing/requester.ts';
import { isKmsUri } from '../rules/classic/verify-images/kms-uri.ts';
import type { ImagePorts } from '../runtime/image-ports.ts';
import { type Awaitable, NotGivenError, type Ports } from '../runtime/ports.ts';
import { readSource } from './files/read.ts';

export interface TrustFlags {
  readonly allowInsecureRegistry?: boolean;
  readonly registryCredentialHelpers?: string[];
  readonly sigstoreTrustedRoot?: string;
  readonly tufMirror?: string;
  readonly tufRoot?: string;
}

const NO_REGISTRY = 'registries are reached only with --registry';

type Live = Required<ImagePorts>;

export interface ImageHost extends Pick<ImageSettings, 'pullSecrets' | 'cacheMs'> {
  readonly outbound: () => Promise<Pick<OutboundClient, 'send'>>;
  /** Reads pull Secrets. */
  readonly getResource?: Ports['getResource'] | undefined;
  readonly namespace?: string;
}

/** Gives the ports for registries and signatures. None of their code is loaded until a policy uses them. */
export function imagePorts(
  flags: TrustFlags,
  { outbound, getResource, namespace = 'thyra', ...rest }: ImageHost,
): Live {
  const settings: ImageSettings = {
    ...rest,
    namespace,
    send: async (request) => (await outbound()).send(request),
    getSecret: (home, name) => getResource?.({ apiVersion: 'v1', kind: 'Secret', namespace: home, name }),
    allowInsecureRegistry: flags.allowInsecureRegistry,
    providers: flags.registryCredentialHelpers,
    tufMirror: flags.tufMirror,
    tufRoot: flags.tufRoot && readSource(flags.tufRoot).text,
    trustedRoot: flags.sigstoreTrustedRoot && readSource(flags.sigstoreTrustedRoot).text,
  };
  let live: Live | undefined;
  let loading: Promise<Live> | undefined;
  const use = <T>(call: (ports: Live) => Awaitable<T>): Awaitable<T> =>
    live
      ? call(live)
      : (loading ??= import('../images/ports.ts').then((module) => (live = module.liveImagePorts(settings)))).then(
          call,
        );
  return {
    data: (query) => use((ports) => ports.data(query)),
    signatures: {
      resolve: (query) => use(({ signatures }) => signatures.resolve(query)),
      verify: (query) => use(({ signatures }) => signatures.verify(query)),
      readSignedManifests: (query) => use(({ signatures }) => signatures.readSignedManifests(query)),
    },
  };
}

/** Gives the same ports, whose work takes turns with that of other requesters. */
export function imagesFor(requester: Requester, images: ImagePorts): ImagePorts {
  const { signatures } = images;
  return {
    data: (query) => onBehalfOf(requester, () => images.data(query)),
    ...(signatures && {
      signatures: {
        resolve: (query) => onBehalfOf(requester, () => signatures.resolve(query)),
        verify: (query) => onBehalfOf(requester, () => signatures.verify(query)),
        readSignedManifests: (query) => onBehalfOf(requester, () => signatures.readSignedManifests(query)),
      },
    }),
  };
}

/** Serves a command without `--registry`. It checks the signatures in a manifest's annotations, and fetches nothing. */
export function offlineImagePorts(flags: TrustFlags): ImagePorts {
  const unavailable = (): never => {
    throw new Error(NO_REGISTRY);
  };
  const { signatures } = imagePorts(flags, { outbound: unavailable });
  const data = (): never => {
    throw new NotGivenError(NO_REGISTRY);
  };
  // A cloud's library would look for an identity before its first request could be refused.
  const readSignedManifests: typeof signatures.readSignedManifests = (query) =>
    isKmsUri(query.signer.key ?? '') ? unavailable() : signatures.readSignedManifests(query);
  return { data, signatures: { readSignedManifests, resolve: unavailable, verify: unavailable } };
}
