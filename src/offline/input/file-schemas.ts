import type { Resource } from '../../kube/resource.ts';
import {
  anything,
  choice,
  flag,
  integer,
  list,
  map,
  object,
  text,
  textMap,
  texts,
} from '../../policy/schema/builder.ts';
import type { Infer } from '../../policy/schema/builder.ts';
import { STATUSES } from '../../runtime/outcome.ts';
import type { JsonObject } from '../../values/json.ts';

// The files of Kyverno's command line (cli.kyverno.io/v1alpha1).

const header = {
  apiVersion: text('cli.kyverno.io/v1alpha1'),
  kind: text('The sort of file'),
  metadata: anything<{ name?: string }>('Its name and labels'),
};

const variables = map('Values by the name of the variable, which may be a dotted path', anything('Any value'));
const resources = list('Manifests', map('A manifest', anything('A field'))) as ReturnType<typeof list<Resource>>;
const name = text('The name');
const named = { required: ['name'] } as const;

const apiResource = anything<{ name?: string; group?: string; version?: string; kind?: string }>('A row of discovery');

const valuesFields = {
  globalValues: variables,
  policies: list(
    'Values for one policy',
    object(
      'A policy',
      {
        name,
        resources: list('Values for one resource', object('A resource', { name, values: variables }, named)),
        rules: list(
          'Values for one rule',
          object(
            'A rule',
            { name, values: variables, foreachValues: map('Lists of values', list('Values', anything('Any value'))) },
            named,
          ),
        ),
      },
      named,
    ),
  ),
  namespaceSelector: list(
    'The labels of namespaces',
    object('A namespace', { name, labels: textMap('Its labels') }, named),
  ),
  namespaces: resources,
  subresources: list(
    'Kinds that are sent to a subresource',
    object(
      'A subresource',
      { subresource: apiResource, parentResource: apiResource },
      { required: ['subresource', 'parentResource'] },
    ),
  ),
};

export const valuesFile = object('Values for variables', { ...header, ...valuesFields });

export const userInfoFile = object('Who makes the request', {
  ...header,
  roles: texts('Roles, as namespace:name'),
  clusterRoles: texts('Cluster roles'),
  userInfo: object('The user', {
    username: text('The name of the user'),
    uid: text('The ID of the user'),
    groups: texts('The groups of the user'),
    extra: map('More about the user', texts('Values')),
  }),
});

export const contextFile = object('What CEL policies can look up', {
  ...header,
  spec: object('The data', { resources, images: list('Registry data', anything<JsonObject>('An image')) }),
});

export const clusterResourceFile = object('What the cluster holds', {
  ...header,
  spec: object('The data', { crds: texts('Files of CRDs'), resources }),
});

const apiCallMock = object(
  'The answer to a call',
  {
    url: text('The URL of a service'),
    urlPath: text('A path of the Kubernetes API'),
    method: text('GET or POST; by default either'),
    response: object('The answer', { statusCode: integer('By default 200'), body: anything('The body') }),
  },
  { required: ['response'], exactlyOne: ['url', 'urlPath'] },
);

const globalContextMock = object(
  'The data of a GlobalContextEntry',
  {
    name,
    data: anything('Any value'),
    resources,
    resourceFiles: texts('Files of manifests'),
    fieldPath: text('JMESPath that picks a part of the data'),
    projections: list(
      'Named views',
      object('A view', { name, path: text('JMESPath') }, { required: ['name', 'path'] }),
    ),
  },
  { required: ['name'], exactlyOne: ['data', 'resources', 'resourceFiles'] },
);

const unused = flag('Not needed: the kind of the policy says this');

const expectation = object(
  'What a rule should say of some resources',
  {
    policy: text('The name of the policy, or namespace/name'),
    rule: text('The name of the rule; by default every rule'),
    result: choice('The result that is expected', STATUSES),
    kind: text('The kind of the resources, for the reader'),
    operation: choice('The operation of the request', ['CREATE', 'UPDATE', 'DELETE']),
    resources: texts('Names, or namespace/name; by default every resource'),
    resourceSpecs: list(
      'Resources by type and name',
      object('A resource', {
        group: text('Its API group'),
        version: text('Its version'),
        kind: text('Its kind'),
        namespace: text('Its namespace'),
        subresource: text('Its subresource'),
        name,
      }),
    ),
    patchedResources: text('A file of the resources after mutation'),
    generatedResource: text('A file of the resources that are generated'),
    generatedResources: texts('Files of the resources that are generated'),
    cloneSourceResource: text('A file of the resources that are cloned'),
    failOnMissingResources: flag('Whether a resource that patchedResources lacks fails the test'),
    isValidatingAdmissionPolicy: unused,
    isMutatingAdmissionPolicy: unused,
    isValidatingPolicy: unused,
    isMutatingPolicy: unused,
    isGeneratingPolicy: unused,
    isDeletingPolicy: unused,
    isImageValidatingPolicy: unused,
  },
  { required: ['policy', 'result'] },
);

export const testFile = object(
  'A test suite',
  {
    ...header,
    name,
    policies: texts('Files of policies'),
    resources: texts('Files of the resources to judge'),
    jsonPayload: text('A file of any JSON to judge'),
    jsonPayloads: texts('Files of any JSON to judge'),
    httpPayloads: texts('Files of HTTP requests to judge'),
    envoyPayloads: texts('Files of Envoy check requests to judge'),
    targetResources: texts('Files of the resources that mutate-existing rules change'),
    paramResources: texts('Files of parameter resources'),
    clusterResources: texts('ClusterResource files'),
    exceptions: texts('Files of exceptions'),
    variables: text('A values file'),
    values: object('Values for variables', valuesFields),
    userinfo: text('A UserInfo file'),
    context: text('A Context file'),
    apiCallResponses: list('Answers to API and HTTP calls', apiCallMock),
    globalContextEntries: list('The data of global context entries', globalContextMock),
    results: list('The expectations', expectation),
    checks: list(
      'Assertions on the results of rules',
      object('A check', {
        match: object('Which results', {
          resource: anything('A tree'),
          policy: anything('A tree'),
          rule: anything('A tree'),
        }),
        assert: anything('A tree that each result must match'),
        error: anything('A tree that no result may match'),
      }),
    ),
  },
  { required: ['policies'] },
);

export type Values = Infer<typeof valuesFile>;
export type User = Infer<typeof userInfoFile>;
export type ApiCallMock = Infer<typeof apiCallMock>;
export type GlobalContextMock = Infer<typeof globalContextMock>;
export type Expectation = Infer<typeof expectation>;
export type TestFile = Infer<typeof testFile>;
