/**
 * A call to the Kubernetes API that a rule may make, which is also the right that the call needs. A field is left out
 * where it is only known at run time, and then stands for any value.
 */
export interface ResourceLookup {
  /** `create` is a POST, such as that of a SubjectAccessReview. */
  readonly verb: 'get' | 'list' | 'create';
  readonly apiVersion?: string | undefined;
  /** A policy names a type either by its kind or by its plural name, `resource`. */
  readonly kind?: string | undefined;
  readonly resource?: string | undefined;
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/**
 * What a rule or an exception may read, apart from the request's plain fields. The compilers take it from expression
 * trees. Where an expression passes on a whole object, or computes a field's name, everything below counts as read.
 */
export interface Reads {
  /** Who made the request: the user, their groups or their roles. */
  readonly requester: boolean;
  /** The roles that are bound to the requester, which take a lookup. */
  readonly roles: boolean;
  /** Whether it reads any of the object or old object, and so could pass it on. */
  readonly object: boolean;
  readonly oldObject: boolean;
  /** Any of the object or old object but its type, name and namespace. */
  readonly content: boolean;
  /** The fields of the object or old object that hold its data if it is a Secret. */
  readonly secretData: boolean;
  /** Whether one of `lookups` may give it a Secret, other than as a login or a public key. */
  readonly secretLookups: boolean;
  /** Whether it has a JSON Patch, which can copy any field without an expression. */
  readonly jsonPatch: boolean;
  /** Whether it logs in to registries with the `imagePullSecrets` of the resource that it judges. */
  readonly pullSecrets: boolean;
  /** Whether any of `lookups` is a list, so that a resource which does not exist yet may concern the rule. */
  readonly lists: boolean;
  /** Context entries, CEL's `resource` functions, `paramRef`, clone sources and mutation targets. */
  readonly lookups: readonly ResourceLookup[];
  /** The other places that it asks. */
  readonly services: ReadonlySet<'http' | 'globalContext' | 'registry' | 'authorizer'>;
}

/** kubectl keeps a second copy of an object, and so of a Secret's data, in this annotation. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const FLAGS = [
  'requester',
  'roles',
  'object',
  'oldObject',
  'content',
  'secretData',
  'secretLookups',
  'jsonPatch',
  'pullSecrets',
] as const;

const IDENTITY = /^(?:apiVersion|kind|metadata\/name(?:space)?)$/;

/** Collects the reads of one rule while it is compiled. */
export class ReadCollector implements Reads {
  requester = false;
  roles = false;
  object = false;
  oldObject = false;
  content = false;
  secretData = false;
  secretLookups = false;
  jsonPatch = false;
  pullSecrets = false;
  readonly lookups: ResourceLookup[] = [];
  readonly services = new Set<'http' | 'globalContext' | 'registry' | 'authorizer'>();
  #lookupTexts: Set<string> | undefined;

  get lists(): boolean {
    return this.lookups.some(({ verb }) => verb === 'list');
  }

  /** Notes that the whole value at this path of the admission request is read. */
  ofRequest([field, ...rest]: readonly string[]): void {
    const is = (...names: string[]): boolean => field === undefined || names.includes(field);
    this.requester ||= is('userInfo', 'roles', 'clusterRoles');
    this.roles ||= is('roles', 'clusterRoles');
    this.object ||= is('object', 'oldObject');
    this.oldObject ||= is('oldObject');
    this.content ||= is('object', 'oldObject') && !IDENTITY.test(rest.join('/'));
    this.secretData ||= is('object', 'oldObject') && reachesData(rest);
  }

  /** Notes that a message may name the images, containers or volumes of a Pod or a workload. */
  ofPodSpec(): void {
    this.ofRequest(['object', 'spec']);
  }

  /** `showsSecret` is for a caller that knows more than `lookup` says. */
  lookUp(lookup: ResourceLookup, showsSecret = mayGiveSecret(lookup)): void {
    this.secretLookups ||= showsSecret;
    const text = JSON.stringify(lookup);
    if (this.#lookupTexts?.has(text)) return;
    (this.#lookupTexts ??= new Set()).add(text);
    this.lookups.push(lookup);
  }

  add(other: Reads): void {
    for (const flag of FLAGS) this[flag] ||= other[flag];
    for (const lookup of other.lookups) this.lookUp(lookup, false);
    for (const service of other.services) this.services.add(service);
  }
}

export function mayGiveSecret({
  apiVersion = 'v1',
  kind,
  resource,
  subresource,
}: Omit<ResourceLookup, 'verb'>): boolean {
  return apiVersion === 'v1' && (subresource === 'token' || /^secrets?$/i.test(kind ?? resource ?? 'secrets'));
}

function reachesData([field, key, annotation]: readonly string[]): boolean {
  if (field !== 'metadata') return field === undefined || field === 'data' || field === 'stringData';
  return key === undefined || (key === 'annotations' && (annotation ?? LAST_APPLIED) === LAST_APPLIED);
}
