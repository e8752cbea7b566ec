import { about, choice, list, object, text, texts } from './builder.ts';
import { labelSelector } from './kubernetes.ts';

export const namedExpression = object(
  'A CEL expression with a name.',
  { name: text('The name.'), expression: text('The CEL expression.') },
  { required: ['name', 'expression'] },
);

export const matchConditions = list('CEL conditions that must all hold for the policy to apply.', namedExpression);

export const variables = list('Values that later expressions read as variables.NAME.', namedExpression);

export const validation = object(
  'A check.',
  {
    expression: text('CEL that must be true.'),
    message: text('What to say when it is false.'),
    messageExpression: text('CEL that gives the message.'),
    reason: text('Unauthorized, Forbidden, Invalid or RequestEntityTooLarge.'),
  },
  { required: ['expression'] },
);

export const validations = list('Checks that must all pass.', validation);

export const auditAnnotations = list(
  'Annotations for the audit event and the report.',
  object(
    'One annotation.',
    { key: text('Its key.'), valueExpression: text('CEL that gives text, or null for none.') },
    { required: ['key', 'valueExpression'] },
  ),
);

export const validationActions = list('What a failed check does.', choice('An action.', ['Deny', 'Audit', 'Warn']));

export const resourceRule = object('Requests, by resource and operation. * matches any.', {
  apiGroups: texts('API groups. The core group is "".'),
  apiVersions: texts('API versions.'),
  resources: texts('Plural names, such as pods or pods/exec.'),
  resourceNames: texts('Object names.'),
  operations: texts('CREATE, UPDATE, DELETE or CONNECT.'),
  scope: text('Cluster, Namespaced or *.'),
});

export const matchResourcesFields = {
  resourceRules: list('Requests to match.', resourceRule),
  excludeResourceRules: list('Requests to leave out.', resourceRule),
  namespaceSelector: about('Selects by the labels of the namespace.', labelSelector),
  objectSelector: about('Selects by the labels of the object.', labelSelector),
  matchPolicy: text('Exact, or Equivalent to match other versions of a resource too.'),
};

export const matchResources = object('The requests that this applies to.', matchResourcesFields);

export const paramKind = object('The kind of object that is given as params.', {
  apiVersion: text('Its API group and version.'),
  kind: text('Its kind.'),
});

export const paramRef = object('The objects that are given as params.', {
  name: text('One object, by name.'),
  namespace: text('By default, that of the request.'),
  selector: labelSelector,
  parameterNotFoundAction: text('Allow or Deny.'),
});

export const mutation = object(
  'A change.',
  {
    patchType: text('ApplyConfiguration or JSONPatch.'),
    applyConfiguration: object('A partial object to merge in.', { expression: text('CEL that gives an Object.') }),
    jsonPatch: object('A JSON Patch.', { expression: text('CEL that gives a list of JSONPatch.') }),
  },
  { required: ['patchType'] },
);

export const mutationFields = {
  mutations: list('Changes, made in order.', mutation),
  reinvocationPolicy: text('Never, or IfNeeded to run again after later changes.'),
};
