import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Handle, type Value } from '../../values/value.ts';
import { dnsLabelFaults, dnsSubdomainFaults } from './names.ts';

interface ResourceAttributes {
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly fieldSelector?: string;
  readonly labelSelector?: string;
}

/** A question for the cluster's authorizer, about a resource or else a path. */
export interface AccessReview {
  readonly verb: string;
  /** The check is about this account, where it is not about the user who made the request. */
  readonly serviceAccount?: { readonly namespace: string; readonly name: string };
  readonly resource?: ResourceAttributes;
  readonly path?: string;
}

export interface AccessDecision {
  readonly allowed: boolean;
  readonly reason?: string;
  readonly error?: string;
}

type Authorize = (review: AccessReview) => AccessDecision;
type Check = Handle<Omit<AccessReview, 'verb'> & { readonly authorize: Authorize }>;

const AUTHORIZER = 'kubernetes.authorization.Authorizer';
const PATH = 'kubernetes.authorization.PathCheck';
const GROUP = 'kubernetes.authorization.GroupCheck';
const RESOURCE = 'kubernetes.authorization.ResourceCheck';
const DECISION = 'kubernetes.authorization.Decision';

/** Makes the value of the variable `authorizer`. */
export function authorizerValue(authorize: Authorize): Value {
  return new Handle(AUTHORIZER, { authorize });
}

/** Makes the value of the variable `authorizer.requestResource`. */
export function resourceCheckValue(authorize: Authorize, resource: ResourceAttributes): Value {
  return new Handle(RESOURCE, { authorize, resource });
}

function narrow(attribute: keyof ResourceAttributes): (check: Check, text: string) => Value {
  return ({ value }, text) => new Handle(RESOURCE, { ...value, resource: { ...value.resource, [attribute]: text } });
}

function decide({ value: { authorize, ...review } }: Check, verb: string): Value {
  return new Handle(DECISION, authorize({ ...review, verb }));
}

function required(what: string, text: string): string {
  return text.trim() === '' ? fail(`${what} must not be empty`) : text;
}

export const authorizerLibrary: Library = {
  variables: { authorizer: AUTHORIZER, 'authorizer.requestResource': RESOURCE },
  functions: {
    [`<${AUTHORIZER}>.path(string): ${PATH}`]: ({ value }: Check, path: string) =>
      new Handle(PATH, { ...value, path: required('path', path) }),
    [`<${AUTHORIZER}>.group(string): ${GROUP}`]: ({ value }: Check, group: string) =>
      new Handle(GROUP, { ...value, resource: { group } }),
    [`<${AUTHORIZER}>.serviceAccount(string, string): ${AUTHORIZER}`]: (
      { value }: Check,
      namespace: string,
      name: string,
    ) => {
      if (dnsSubdomainFaults(name).length > 0) fail('Invalid service account name');
      if (dnsLabelFaults(namespace).length > 0) fail('Invalid service account namespace');
      return new Handle(AUTHORIZER, { ...value, serviceAccount: { namespace, name } });
    },
    [`<${GROUP}>.resource(string): ${RESOURCE}`]: (check: Check, name: string) =>
      narrow('resource')(check, required('resource', name)),
    [`<${RESOURCE}>.subresource(string): ${RESOURCE}`]: narrow('subresource'),
    [`<${RESOURCE}>.namespace(string): ${RESOURCE}`]: narrow('namespace'),
    [`<${RESOURCE}>.name(string): ${RESOURCE}`]: narrow('name'),
    [`<${RESOURCE}>.fieldSelector(string): ${RESOURCE}`]: narrow('fieldSelector'),
    [`<${RESOURCE}>.labelSelector(string): ${RESOURCE}`]: narrow('labelSelector'),
    [`<${RESOURCE}>.check(string): ${DECISION}`]: decide,
    [`<${PATH}>.check(string): ${DECISION}`]: (check: Check, verb: string) =>
      verb === '' ? fail('HTTP request verb must not be empty') : decide(check, verb),
    [`<${DECISION}>.allowed(): bool`]: ({ value }: Handle<AccessDecision>) => value.allowed,
    [`<${DECISION}>.reason(): string`]: ({ value }: Handle<AccessDecision>) => value.reason ?? '',
    [`<${DECISION}>.errored(): bool`]: ({ value }: Handle<AccessDecision>) => Boolean(value.error),
    [`<${DECISION}>.error(): string`]: ({ value }: Handle<AccessDecision>) => value.error ?? '',
  },
};
