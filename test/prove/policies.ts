// Small policies that between them use every construct that the prover translates.
import { parseYamlDocuments } from '../../src/values/yaml.ts';

export const classic = (rule, kind = 'Pod', spec = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name: 'classic' },
  spec: {
    background: false,
    ...spec,
    rules: [rule]
      .flat()
      .map((each, at) => ({ name: `rule-${at}`, match: { any: [{ resources: { kinds: [kind] } }] }, ...each })),
  },
});

export const pattern = (value) => ({ validate: { pattern: value } });
export const inContainers = (container) => pattern({ spec: { containers: [container] } });
export const deny = (key, operator, value) => ({
  validate: { deny: { conditions: { all: [{ key, operator, value }] } } },
});

export const cel = (expression, resource = 'pods', apiGroup = '', spec = {}) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'ValidatingPolicy',
  metadata: { name: 'cel' },
  spec: {
    matchConstraints: {
      resourceRules: [
        { apiGroups: [apiGroup], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: [resource] },
      ],
    },
    validations: [{ expression }],
    ...spec,
  },
});

/** CEL that matches a text against a wildcard pattern from the request. */
export const matchesGlob = (text, glob) =>
  String.raw`${text}.matches(r'(?s)^\Q' + ${glob}.replace(r'\E', r'\E\\E\Q').replace('*', r'\E.*\Q').replace('?', r'\E.\Q') + r'\E$')`;

const CONTAINERS = 'request.object.spec.[containers, initContainers, ephemeralContainers][]';
const LABEL = "{{ request.object.metadata.labels.size || '' }}";
const ENFORCE = { validationFailureAction: 'Enforce' };
const widget = (rule) => classic(rule, 'example.org/v1/Widget');
const celWidget = (expression) => cel(expression, 'widgets', 'example.org');

/** Each entry is one set of documents. */
export const SAMPLES = {
  wildcards: [classic(inContainers({ image: '!*:latest & *:?* | nginx' }), 'Pod', ENFORCE)],
  'equality anchors': [
    classic(
      pattern({
        spec: { '=(initContainers)': [{ '=(securityContext)': { '=(privileged)': false } }], '=(hostPID)': 'false' },
      }),
    ),
  ],
  'conditional anchors': [
    classic(
      inContainers({
        '(image)': '*:latest',
        '=(securityContext)': { '(privileged)': true, runAsUser: '>0' },
        imagePullPolicy: 'Always',
      }),
    ),
  ],
  'global anchors': [
    classic(pattern({ spec: { containers: [{ '<(image)': 'corp/*' }], imagePullSecrets: [{ name: 'corp' }] } })),
  ],
  'existence and negation': [
    classic(pattern({ spec: { '^(containers)': [{ name: 'app' }], '=(volumes)': [{ 'X(hostPath)': 'null' }] } })),
  ],
  'wildcard keys': [
    classic(
      pattern({
        metadata: { '=(annotations)': { '=(team/*)': 'red | blue' }, labels: { '(tier*)': 'web', owner: '*' } },
      }),
    ),
  ],
  'amounts in patterns': [
    classic(
      inContainers({
        resources: { limits: { memory: '<=1Gi', '=(cpu)': '100m-2' } },
        '=(ports)': [{ containerPort: '80 | 1024!-2048' }],
      }),
    ),
  ],
  'variables in patterns': [classic(pattern({ metadata: { labels: { app: '{{ request.object.metadata.name }}' } } }))],
  anyPattern: [
    classic(
      {
        validate: {
          anyPattern: [
            { spec: { securityContext: { runAsNonRoot: true } } },
            { spec: { containers: [{ '(name)': 'app', securityContext: { runAsNonRoot: true } }] } },
          ],
        },
      },
      'Pod',
      ENFORCE,
    ),
  ],
  membership: [
    classic([
      deny(`{{ ${CONTAINERS}.securityContext.capabilities.add[] }}`, 'AnyNotIn', ['CHOWN', 'NET_*']),
      deny(`{{ ${CONTAINERS}.ports[].containerPort }}`, 'AllIn', '80-90'),
    ]),
  ],
  'old membership': [
    classic([
      deny(LABEL, 'In', ['small', 'l*']),
      deny('{{ request.object.spec.containers[].name }}', 'NotIn', ['app', 'a']),
    ]),
  ],
  'ordering of texts': [
    classic([
      deny(LABEL, 'GreaterThan', '100m'),
      deny(LABEL, 'LessThanOrEquals', 5),
      deny(LABEL, 'Equals', '1Gi'),
      deny(LABEL, 'NotEquals', '5s'),
    ]),
  ],
  images: [
    classic([
      deny('{{ images.containers.*.registry }}', 'AnyNotIn', ['docker.io', 'ghcr.io']),
      deny('{{ images.containers.*.tag }}', 'AnyIn', ['1.27']),
    ]),
  ],
  split: [
    classic(deny("{{ request.object.spec.containers[].split(image, ':')[1] }}", 'AnyIn', ['1.27'])),
    cel("object.spec.containers.all(c, size(c.image.split('/')) > 1 || c.image.split(':')[0] == 'a')"),
  ],
  counting: [
    classic(deny("{{ length(request.object.spec.containers[?contains(image, ':') && name != 'a']) }}", 'Equals', 1)),
  ],
  functions: [
    classic(
      deny(
        "{{ request.object.metadata.labels.keys(@)[?starts_with(@, 'a') || regex_match('^t.*m$', to_lower(@))] | length(@) }}",
        'Equals',
        1,
      ),
    ),
  ],
  foreach: [
    classic({
      validate: {
        foreach: [
          {
            list: CONTAINERS,
            preconditions: [{ key: '{{ element.securityContext.runAsUser }}', operator: 'LessThan', value: 1000 }],
            foreach: [{ list: 'element.volumeMounts', pattern: { readOnly: true } }],
          },
          {
            list: 'request.object.spec.volumes',
            ...deny(
              "{{ request.object.spec.containers[].volumeMounts[?name == '{{ element.name }}'][] | length(@) }}",
              'Equals',
              0,
            ).validate,
          },
        ],
      },
    }),
  ],
  'old objects': [
    classic(
      {
        preconditions: { any: [{ key: '{{ request.operation }}', operator: 'Equals', value: 'UPDATE' }] },
        ...deny(LABEL, 'NotEquals', "{{ request.oldObject.metadata.labels.size || '' }}"),
      },
      'ConfigMap',
    ),
  ],
  context: [
    classic(
      {
        context: [
          { name: 'settings', configMap: { name: 'settings', namespace: 'default' } },
          { name: 'wanted', variable: { jmesPath: 'settings.data.size', default: 'small' } },
        ],
        ...deny(LABEL, 'AnyNotIn', '{{ wanted }}'),
      },
      'Service',
    ),
  ],
  'match and exclude': [
    classic({
      match: {
        all: [
          { resources: { kinds: ['Service'], namespaces: ['d*'] } },
          { resources: { selector: { matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['web'] }] } } },
        ],
      },
      exclude: {
        any: [
          { subjects: [{ kind: 'Group', name: 'admins' }] },
          { clusterRoles: ['edit'] },
          { resources: { annotations: { 'skip*': '?*' } } },
        ],
      },
      ...pattern({ spec: { type: '!NodePort' } }),
    }),
  ],
  podSecurity: [
    classic({
      validate: {
        podSecurity: {
          level: 'restricted',
          version: 'latest',
          exclude: [{ controlName: 'Seccomp' }, { controlName: 'Capabilities', images: ['nginx*'] }],
        },
      },
    }),
  ],
  'untyped patterns': [
    widget(pattern({ spec: { size: '>1 | small', '=(parts)': ['a*'], '=(count)': 2, '=(wait)': '<5s' } })),
  ],
  'untyped conditions': [
    widget(
      ['Equals', 'AnyIn', 'AllNotIn', 'GreaterThan'].flatMap((operator) =>
        ['1', 2].map((value) => deny('{{ request.object.spec.size }}', operator, value)),
      ),
    ),
  ],
  'validate.cel': [
    classic({
      celPreconditions: [{ name: 'named', expression: "object.metadata.name != 'a'" }],
      validate: { cel: { expressions: [{ expression: 'object.spec.hostPID == false' }] } },
    }),
  ],
  optionals: [
    cel(
      "(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, c.?securityContext.?privileged != optional.of(true) && 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))",
    ),
  ],
  macros: [
    cel(
      "object.spec.containers.filter(c, has(c.ports)).map(c, c.name).exists_one(name, name.startsWith('a')) || size(object.spec.containers) > 1",
    ),
  ],
  'absorbed errors': [
    cel(
      "object.spec.containers.exists(c, c.securityContext.runAsUser >= 1000) && object.metadata.labels['team'].matches('^[a-c]\\\\w*$')",
    ),
  ],
  'maps in CEL': [
    cel(
      "object.metadata.?labels.orValue({}).all(key, value, !key.endsWith('m') || value.upperAscii() == 'RED' || value == object.metadata.name)",
    ),
  ],
  quantities: [
    cel(
      "object.spec.containers.all(c, quantity(c.resources.limits.memory).compareTo(quantity('1Gi')) < 0)",
      'pods',
      '',
      { failurePolicy: 'Ignore' },
    ),
  ],
  'unknown functions': [cel("object.spec.containers.all(c, c.image.split(':')[0].trim() != 'nginx')")],
  'untyped CEL': [
    celWidget(
      "object.spec.size > 2 || object.spec.?parts.orValue([]).exists(part, part == 2 || size(part) == 1) || object.spec.size in ['a', 'b']",
    ),
  ],
  'wildcards built in CEL': [
    cel(
      `object.?data.orValue({}).all(key, glob, !${matchesGlob("'large'", 'glob')} && !${matchesGlob('key', 'glob')})`,
      'configmaps',
    ),
  ],
  'values as text in CEL': [
    celWidget("string(object.spec.size).matches('^[0-9.]+$') && string(object.spec.?count.orValue(1)) != '0.5'"),
  ],
  'joined texts': [
    cel("!(object.metadata.name + '/' + object.metadata.?labels.?size.orValue('')).contains('s')", 'services'),
  ],
  arithmetic: [celWidget('double(object.spec.size) / 2.0 > 0.5 && -object.spec.?count.orValue(1) * 3 % 4 - 1 == -3')],
  'sums of sizes': [cel('object.spec.containers.map(c, size(c.?ports.orValue([]))).sum() == 1')],
  'sorted lists': [
    classic([
      deny('{{ sort(request.object.spec.containers[].name) }}', 'AnyNotIn', ['app', 'e*']),
      deny('{{ sort(request.object.spec.containers[].name)[0] }}', 'Equals', 'app'),
    ]),
  ],
  native: parseYamlDocuments(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: native }
spec:
  matchConstraints:
    resourceRules: [{ apiGroups: [apps], apiVersions: [v1], operations: ['*'], resources: [deployments] }]
  matchConditions: [{ name: user, expression: "request.userInfo.username != 'a'" }]
  variables: [{ name: replicas, expression: 'object.spec.?replicas.orValue(1)' }]
  validations: [{ expression: 'variables.replicas <= 5 && (oldObject == null || variables.replicas >= oldObject.spec.replicas)' }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: native }
spec:
  policyName: native
  validationActions: [Deny]
  matchResources: { objectSelector: { matchExpressions: [{ key: tier, operator: DoesNotExist }] } }
`),
  exceptions: [
    classic(pattern({ spec: { type: 'ClusterIP' } }), 'Service'),
    cel("object.spec.?type.orValue('') != 'NodePort'", 'services'),
    ...parseYamlDocuments(`
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: { name: classic, namespace: default }
spec:
  exceptions: [{ policyName: classic, ruleNames: ['*'] }]
  match: { any: [{ resources: { kinds: [Service], names: ['e*'] } }] }
  conditions: { all: [{ key: '{{ request.object.metadata.labels.tier }}', operator: NotEquals, value: web }] }
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: { name: cel, namespace: default }
spec:
  policyRefs: [{ name: cel, kind: ValidatingPolicy }]
  matchConditions: [{ name: ports, expression: 'size(object.spec.ports) == 1' }]
`),
  ],
};

export const SEEDS = parseYamlDocuments(`
apiVersion: v1
kind: Pod
metadata: { name: app, labels: { app: app, team: red, size: 1Gi, tier: web, owner: a }, annotations: { team/a: red } }
spec:
  securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
  volumes: [{ name: data, emptyDir: {} }]
  containers:
  - name: app
    image: nginx:1.27
    ports: [{ containerPort: 80 }]
    volumeMounts: [{ name: data, mountPath: /data, readOnly: true }]
    resources: { limits: { memory: 1Gi, cpu: 1 } }
    securityContext: { runAsUser: 999, allowPrivilegeEscalation: false, capabilities: { drop: [ALL], add: [CHOWN] } }
---
{ apiVersion: v1, kind: Service, metadata: { name: example, labels: { size: small } }, spec: { type: NodePort, ports: [{ port: 80 }] } }
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: settings, namespace: default, labels: { size: small } }, data: { size: 'l*' } }
---
{ apiVersion: example.org/v1, kind: Widget, metadata: { name: example }, spec: { size: 2, parts: [ab], count: 2, wait: 1s } }
`);
