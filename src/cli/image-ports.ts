import { readFile } from 'node:fs/promises';
import type { OutboundClient } from '../cluster/outbound.ts';
import type { ImageSettings } from '../images/settings.ts';
import { refuse } from '../offline/input-error.ts';
import type { ImagePorts } from '../runtime/image-ports.ts';
import { NotGivenError } from '../runtime/not-given.ts';
import type { Awaitable, Ports } from '../runtime/ports.ts';
import { messageOf } from '../values/errors.ts';
import type { TrustFlags } from './image-flags.ts';

const NO_REGISTRY = 'registries are reached only with --registry';

type Live = Required<ImagePorts>;

export interface ImageHost extends Pick<ImageSettings, 'pullSecrets' | 'cacheMs'> {
  readonly outbound: () => Promise<Pick<OutboundClient, 'send'>>;
  /** Reads pull Secrets. */
  readonly getResource?: Ports['getResource'] | undefined;
  readonly namespace?: string;
}

/** Registries and signatures. None of their code is loaded until a policy uses them. */
export async function imagePorts(
  flags: TrustFlags,
  { outbound, getResource, namespace = 'thyra', ...rest }: ImageHost,
): Promise<Live> {
  const settings: ImageSettings = {
    ...rest,
    namespace,
    send: async (request) => (await outbound()).send(request),
    getSecret: (home, name) => getResource?.({ apiVersion: 'v1', kind: 'Secret', namespace: home, name }),
    allowInsecureRegistry: flags.allowInsecureRegistry,
    tufMirror: flags.tufMirror,
    tufRoot: await readText(flags.tufRoot),
    trustedRoot: await readText(flags.sigstoreTrustedRoot),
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

/** For a command without `--registry`: signatures in a manifest's own annotations are checked, and nothing is fetched. */
export async function offlineImagePorts(flags: TrustFlags): Promise<ImagePorts> {
  const unavailable = (): never => {
    throw new Error(NO_REGISTRY);
  };
  const { signatures } = await imagePorts(flags, { outbound: unavailable });
  const data = (): never => {
    throw new NotGivenError(NO_REGISTRY);
  };
  return { data, signatures: { ...signatures, resolve: unavailable, verify: unavailable } };
}

async function readText(file: string | undefined): Promise<string | undefined> {
  return file && readFile(file, 'utf8').catch((error: unknown) => refuse(messageOf(error)));
}
