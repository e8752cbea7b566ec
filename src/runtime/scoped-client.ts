import type { UserInfo } from '../kube/admission.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import { EvaluationError } from '../values/errors.ts';
import { valueAt, type Json, type JsonObject } from '../values/json.ts';
import { decodeBase64Text } from '../values/text/base64.ts';
import { confineApiCall, confineQuery } from './confinement.ts';
import type { ImageQuery } from './image-ports.ts';
import type { Lookups } from './lookups.ts';
import type {
  AccessQuery,
  AccessReply,
  ApiCall,
  Awaitable,
  HttpCall,
  HttpReply,
  Ports,
  ResourceQuery,
  ResourceRef,
  Roles,
} from './ports.ts';
import { formatJson } from '../values/json/text.ts';

/** No policy names this user, and no role is bound to them. */
export const UNKNOWN_USER: UserInfo = { username: 'thyra:unknown-user', groups: ['thyra:unknown-group'] };

const SECRET_KINDS = new Set<unknown>(['Secret', 'SecretList', 'TokenRequest']);

export function kindIn(answer: Json): Json | undefined {
  return valueAt(answer, Array.isArray(answer) ? [0, 'kind'] : ['kind']);
}

/**
 * The ports as a rule uses them: synchronous, asked once a request, and confined to one namespace for a namespaced
 * policy. Any method may throw a Suspension, which the caller must let pass, or an EvaluationError.
 */
export class ScopedClient {
  readonly #ports: Ports;
  readonly #lookups: Lookups;
  readonly confinedTo: string | undefined;

  constructor(ports: Ports, lookups: Lookups, confinedTo: string | undefined) {
    this.#ports = ports;
    this.#lookups = lookups;
    this.confinedTo = confinedTo;
  }

  /** The Namespace of the request, which every policy that sees the request may read. */
  namespace(name: string): Resource | undefined {
    return this.#lookups.get(`namespace ${name}`, () =>
      this.#ports.getResource({ apiVersion: 'v1', kind: 'Namespace', name }),
    );
  }

  customSchema(kind: GroupVersionKind): JsonObject | undefined {
    return this.#ask('schema', kind, () => this.#ports.customSchema(kind));
  }

  roles(user: UserInfo): Roles {
    if (user === UNKNOWN_USER) return { roles: [], clusterRoles: [] };
    return this.#ask('roles', user, () => this.#ports.roles(user));
  }

  getResource(ref: ResourceRef): Resource | undefined {
    const confined = this.confine(ref);
    return this.#exposing(
      this.#ask('get', confined, () => this.#ports.getResource(confined)),
      ref.kind,
    );
  }

  /** One entry of a Secret that holds a public key, which is no secret. */
  publicKey(namespace: string, name: string, entry: string): string | undefined {
    const { exposure } = this.#lookups;
    const secret = this.getResource({ apiVersion: 'v1', kind: 'Secret', namespace, name });
    this.#lookups.exposure = exposure;
    const [encoded, plain] = ['data', 'stringData'].map((field) => valueAt(secret, [field, entry]));
    return typeof encoded === 'string' ? decodeBase64Text(encoded) : typeof plain === 'string' ? plain : undefined;
  }

  listResources(query: ResourceQuery): Resource[] {
    const confined = this.confine(query);
    return this.#exposing(
      this.#ask('list', confined, () => this.#ports.listResources(confined)),
      query.kind,
    );
  }

  apiCall(call: ApiCall): Json {
    const confined = this.confinedTo === undefined ? call : confineApiCall(call, this.confinedTo);
    const answer = this.#ask('api', confined, () => this.#ports.apiCall(confined));
    return this.#exposing(answer, kindIn(answer));
  }

  http(call: HttpCall): HttpReply {
    this.#refuseIfConfined('make HTTP calls');
    const reply = this.#ask('http', call, () => this.#ports.http(call));
    this.#lookups.expose('response');
    return this.#exposing(reply, kindIn(reply.body));
  }

  globalContext(name: string, projection?: string): Json {
    this.#refuseIfConfined('read a GlobalContextEntry');
    const read = (part?: string): Json =>
      this.#ask('global', [name, part], () => this.#ports.globalContext(name, part));
    // Only the whole entry shows whether a projection is made of Secrets, and its query may fail on them.
    const kind =
      projection && this.#ports.globalContextKind
        ? this.#ask('global kind', name, () => this.#ports.globalContextKind?.(name))
        : kindIn(read());
    this.#lookups.expose(SECRET_KINDS.has(kind) ? 'secret' : 'response');
    return read(projection || undefined);
  }

  authorize(query: AccessQuery): AccessReply {
    return this.#ask('authorize', query, () => this.#ports.authorize(query));
  }

  imageData(query: Omit<ImageQuery, 'confinedTo'>): JsonObject {
    const confined = { ...query, confinedTo: this.confinedTo };
    return this.#ask('image', confined, () => this.#ports.images.data(confined));
  }

  /** Gives something that is to be read or written the policy's namespace, and throws if it lies outside it. */
  confine<T extends ResourceQuery>(query: T): T {
    return this.confinedTo === undefined ? query : confineQuery(query, this.confinedTo, this.#ports.discovery());
  }

  /** An answer that has no kind is not a resource, but what a proxy or a service gave. */
  #exposing<T>(answer: T, kind: Json | undefined): T {
    if (answer !== undefined && SECRET_KINDS.has(kind)) this.#lookups.expose('secret');
    else if (kind === undefined) this.#lookups.expose('response');
    return answer;
  }

  #refuseIfConfined(action: string): void {
    if (this.confinedTo !== undefined) throw new EvaluationError(`a namespaced policy may not ${action}`);
  }

  #ask<T>(port: string, question: unknown, ask: () => Awaitable<T>): T {
    return this.#lookups.get(`${port} ${formatJson(question)}`, ask);
  }
}
