import { type Activation, authorizerValue, Handle, resourceCheckValue, type Value } from '../../cel/index.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Exception, Scope } from '../../runtime/rule.ts';
import type { CelException } from '../../policy/types.ts';
import { authorizeIn } from './libraries/authorizer.ts';

export const HTTP_CONTEXT = 'http.Context';

const DEFAULT_HTTP_CLIENT = new Handle(HTTP_CONTEXT, undefined);

/** One evaluation of one policy. Its expressions share the variables and the cost budget. */
export type PolicyActivation = Activation<ExpressionInputs>;

/** What a GeneratingPolicy has read and asked for so far. */
export interface Generation {
  readonly fetched: Set<unknown>;
  readonly wanted: { readonly namespace: string; readonly value: Value }[];
}

/** The names that expressions read. Those that cost something are getters, so only a policy that reads one pays. */
export class ExpressionInputs {
  readonly scope: Scope;
  object: Value;
  oldObject: Value;
  params: Value = null;
  variables: Value = null;
  /** The namespace that `namespaceObject` describes. */
  namespaceName: string | undefined;
  partialExceptions: readonly Exception[];
  generation: Generation | undefined = undefined;

  constructor(scope: Scope) {
    const { admission, payload } = scope;
    this.scope = scope;
    this.object = payload === undefined ? (admission.object ?? null) : payload;
    this.oldObject = admission.oldObject ?? null;
    this.namespaceName = admission.namespace;
    this.partialExceptions = scope.exceptions;
  }

  get request(): Value {
    const { scope } = this;
    const { username, groups } = scope.admission.userInfo;
    if (username && groups) return scope.admission;
    return scope.shared(scope.policy.language === 'native' && !username ? withScanUser : withEmptyUser);
  }

  get namespaceObject(): Value {
    const { scope, namespaceName: name } = this;
    const isNamespace = isAboutNamespace(scope.admission);
    if (scope.policy.language !== 'cel') return !name || isNamespace ? null : namespaceOrStub(scope, name);
    if (isNamespace && this.object === scope.admission.object) return scope.resource;
    return name ? namespaceOrStub(scope, name) : null;
  }

  get exceptions(): Value {
    const specs = this.partialExceptions.map(({ document }) => (document.value as CelException).spec);
    return {
      allowedImages: specs.flatMap(({ images }) => images ?? []),
      allowedValues: specs.flatMap(({ allowedValues }) => allowedValues ?? []),
    };
  }

  get http(): Value {
    return DEFAULT_HTTP_CLIENT;
  }

  get authorizer(): Value {
    return authorizerValue(authorizeIn(this.scope));
  }

  get 'authorizer.requestResource'(): Value {
    const { resource, subResource: subresource, namespace, name } = this.scope.admission;
    const attributes = { group: resource.group, resource: resource.resource, subresource, namespace, name };
    return resourceCheckValue(authorizeIn(this.scope), attributes);
  }
}

export function isAboutNamespace({ resource }: Pick<AdmissionRequest, 'resource'>): boolean {
  return resource.resource === 'namespaces' && resource.group === '';
}

const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Files seldom hold the Namespace of what they describe, but every Namespace has its name as a label. */
export function namespaceOrStub(scope: Scope, name: string): Resource {
  const found: Resource = scope.client.namespace(name) ?? { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
  if (found.metadata?.labels?.[NAME_LABEL]) return found;
  return { ...found, metadata: { ...found.metadata, labels: { ...found.metadata?.labels, [NAME_LABEL]: name } } };
}

// An API server always sends a user's name and groups, so policies read them with no guard. Files and scans have none.
function withEmptyUser({ admission }: Scope): Value {
  return { ...admission, userInfo: { username: '', groups: [], ...admission.userInfo } };
}

/** This is the user that Kyverno's scan shows to a native policy. */
const SCAN_USER = 'system:kyverno:background-scan';

function withScanUser({ admission }: Scope): Value {
  return {
    ...admission,
    userInfo: { uid: SCAN_USER, groups: [SCAN_USER], ...admission.userInfo, username: SCAN_USER },
  };
}
