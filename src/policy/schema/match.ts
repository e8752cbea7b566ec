import { OPERATIONS } from '../../kube/admission.ts';
import { about, choice, list, object, text, textMap, texts } from './builder.ts';
import { labelSelector } from './kubernetes.ts';

export const resourceDescription = object(
  'Selects by the resource. Every field given must match.',
  {
    kinds: texts('Kinds, as [group/][version/]Kind[/subresource], with wildcards.'),
    name: text('One name. Prefer names.'),
    names: texts('Names, with wildcards.'),
    namespaces: texts('Namespaces, with wildcards.'),
    annotations: textMap('Annotations that must all be present, with wildcards.'),
    selector: about('Selects by the labels of the resource.', labelSelector),
    namespaceSelector: about('Selects by the labels of its namespace.', labelSelector),
    operations: list('Admission operations.', choice('An operation.', OPERATIONS)),
  },
  { notBoth: ['name', 'names'] },
);

export const subject = object(
  'A user, group or service account.',
  {
    kind: text('User, Group or ServiceAccount.'),
    name: text('Its name.'),
    namespace: text('The namespace of a service account.'),
    apiGroup: text('The API group of the kind.'),
  },
  { required: ['kind', 'name'] },
);

const filterFields = {
  resources: resourceDescription,
  subjects: list('Who made the request.', subject),
  roles: texts('Roles of the requester, as namespace:name.'),
  clusterRoles: texts('Cluster roles of the requester.'),
};

export const resourceFilter = object('Selects by resource and requester.', filterFields);

const combinations = {
  any: list('At least one must match.', resourceFilter),
  all: list('All must match.', resourceFilter),
};

export const match = object('The requests that this applies to.', combinations, { notBoth: ['any', 'all'] });

/** Rules also take one filter written flat, with no `any` or `all`. */
export const ruleMatch = object(
  'The requests that the rule applies to.',
  { ...combinations, ...filterFields },
  { notBoth: ['any', 'all'] },
);
