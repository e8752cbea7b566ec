import { podTemplatePath } from '../../../kube/pod-controllers.ts';
import type {
  ManifestQuery,
  ImageRefusal,
  RegistryCredentials,
  SignaturePorts,
  VerifyQuery,
} from '../../../runtime/image-ports.ts';
import type { Awaitable } from '../../../runtime/ports.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { valueAt, type JsonObject } from '../../../values/json.ts';
import { mayUsePullSecrets } from '../../hold.ts';

export function isRefusal(answer: object): answer is ImageRefusal {
  return 'refused' in answer;
}

/** Lets a rule call the signature ports synchronously, with its credentials and within its policy's namespace. */
export class Registry {
  readonly #scope: Scope;
  readonly #access: Pick<VerifyQuery, 'credentials' | 'pullSecrets' | 'confinedTo'>;

  constructor(scope: Scope, credentials: RegistryCredentials | undefined) {
    this.#scope = scope;
    const pullSecrets = mayUsePullSecrets(scope.policy) ? scope.shared(pullSecretsOf) : [];
    this.#access = { credentials, pullSecrets, confinedTo: scope.client.confinedTo };
  }

  resolve(reference: string): { digest: string } | ImageRefusal {
    const query = { ...this.#access, reference };
    return this.#ask('resolve', query, (ports) => ports.resolve(query));
  }

  verify(
    question: Pick<VerifyQuery, 'reference' | 'signer' | 'attestation' | 'cache'>,
  ): { statements: JsonObject[] } | ImageRefusal {
    const query = { ...this.#access, ...question };
    return this.#ask('verify', query, (ports) => ports.verify(query));
  }

  readSignedManifests(question: Pick<ManifestQuery, 'signer' | 'source'>): { texts: string[] } | ImageRefusal {
    const query = { ...this.#access, ...question };
    return this.#ask('manifests', query, (ports) => ports.readSignedManifests(query));
  }

  #ask<T>(port: string, query: object, ask: (ports: SignaturePorts) => Awaitable<T>): T {
    const { signatures } = this.#scope.ports.images;
    if (!signatures) throw new EvaluationError('signatures cannot be verified here');
    return this.#scope.lookups.get(`${port} ${JSON.stringify(query)}`, () => ask(signatures));
  }
}

function pullSecretsOf({ resource, admission }: Scope): string[] {
  const template = podTemplatePath(resource.kind ?? '');
  const listed = template && valueAt(resource, [...template, 'spec', 'imagePullSecrets']);
  // A name with a slash is no Secret's, and must not lead into another namespace.
  return (Array.isArray(listed) ? listed : [])
    .map((entry) => valueAt(entry, ['name']))
    .filter((name) => typeof name === 'string' && /^[a-z\d][a-z\d.-]*$/.test(name))
    .map((name) => `${admission.namespace || 'default'}/${String(name)}`);
}
