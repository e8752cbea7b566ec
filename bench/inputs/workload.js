// Makes any number of manifests, as a company's teams might write them. The same count always gives the same manifests.

const TEAMS = ['billing', 'catalog', 'checkout', 'identity', 'logistics', 'media', 'search', 'support'];
const ROLES = ['api', 'worker', 'gateway', 'indexer', 'frontend', 'exporter', 'scheduler'];
const REGISTRIES = ['registry.example.com', 'registry.example.com', 'mirror.example.org', 'legacy.example.net'];

/** Pods and Deployments are the most common, and the last two kinds match no policy. */
const KINDS = 'Pod Deployment Pod StatefulSet Deployment Pod CronJob Deployment DaemonSet Job Service ConfigMap'.split(
  ' ',
);

const pick = (choices, at) => choices[at % choices.length];
const last = (spec) => spec.containers.at(-1);
const setInLast = (fields) => (spec) => Object.assign(last(spec).securityContext, fields);

/** Between them these break every Pod Security check, and the API server takes each as a valid Pod. */
const VIOLATIONS = [
  (spec) => delete last(spec).securityContext,
  (spec) => delete spec.securityContext,
  (spec) => (spec.hostPID = true),
  setInLast({ privileged: true, allowPrivilegeEscalation: true }),
  setInLast({ capabilities: { drop: ['ALL'], add: ['NET_ADMIN'] } }),
  setInLast({ capabilities: { drop: ['ALL'], add: ['CHOWN'] } }),
  (spec) => spec.volumes.push({ name: 'logs', hostPath: { path: '/var/log' } }),
  (spec) => spec.volumes.push({ name: 'shared', nfs: { server: 'files.example.com', path: '/shared' } }),
  (spec) => (last(spec).ports[0].hostPort = 8443),
  (spec) => (last(spec).readinessProbe.httpGet.host = 'status.example.com'),
  setInLast({ appArmorProfile: { type: 'Unconfined' } }),
  (spec) => (spec.securityContext.seLinuxOptions = { type: 'spc_t' }),
  (spec) => setInLast({ procMount: 'Unmasked' })(Object.assign(spec, { hostUsers: false })),
  setInLast({ seccompProfile: { type: 'Unconfined' } }),
  (spec) => (spec.securityContext.sysctls = [{ name: 'net.core.somaxconn', value: '4096' }]),
  setInLast({ runAsUser: 0 }),
  (spec) => {
    spec.hostNetwork = true;
    spec.securityContext.windowsOptions = { hostProcess: true };
  },
];

const restricted = () => ({
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
});

function container(name, image, port, at) {
  return {
    name,
    image: `${pick(REGISTRIES, at)}/${image}:${1 + (at % 4)}.${at % 23}.${at % 7}`,
    ports: [{ name: `${name}-http`, containerPort: port }],
    env: [
      { name: 'LOG_LEVEL', value: pick(['info', 'warn', 'debug'], at) },
      { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ],
    ...(at % 5 > 0 && {
      resources: { requests: { cpu: `${50 + 25 * (at % 8)}m`, memory: '128Mi' }, limits: { memory: '512Mi' } },
    }),
    readinessProbe: { httpGet: { path: '/ready', port }, periodSeconds: 10 },
    volumeMounts: [{ name: 'settings', mountPath: '/etc/app', readOnly: true }],
    securityContext: restricted(),
  };
}

/** Two in seven break a check. Seven shares no factor with the other cycles, so each kind meets each violation. */
function podSpec(name, image, at) {
  const spec = {
    securityContext: { runAsNonRoot: true, runAsUser: 10_000 + (at % 50), seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container('app', image, 8080, at)],
    volumes: [
      { name: 'settings', configMap: { name } },
      { name: 'scratch', emptyDir: {} },
    ],
  };
  if (at % 5 < 2) spec.containers.push(container('proxy', 'platform/proxy', 9090, at + 1));
  if (at % 11 < 2) {
    const setUp = { name: 'migrate', image: spec.containers[0].image, args: ['migrate'] };
    spec.initContainers = [{ ...setUp, securityContext: restricted() }];
  }
  if (at % 7 === 1 || at % 7 === 4) pick(VIOLATIONS, at)(spec);
  return spec;
}

const controller = (template, rest) => ({
  ...rest,
  selector: { matchLabels: { ...template.metadata.labels } },
  template,
});
const job = ({ metadata, spec }) => ({ template: { metadata, spec: { ...spec, restartPolicy: 'Never' } } });

const BODIES = {
  Pod: ({ spec }) => ['v1', { spec }],
  Deployment: (template) => ['apps/v1', { spec: controller(template, { replicas: 2 }) }],
  StatefulSet: (template, name) => ['apps/v1', { spec: controller(template, { serviceName: name }) }],
  DaemonSet: (template) => ['apps/v1', { spec: controller(template) }],
  Job: (template) => ['batch/v1', { spec: job(template) }],
  CronJob: (template) => ['batch/v1', { spec: { schedule: '0 3 * * *', jobTemplate: { spec: job(template) } } }],
  Service: ({ metadata }) => ['v1', { spec: { selector: metadata.labels, ports: [{ port: 80, targetPort: 8080 }] } }],
  ConfigMap: (_, name) => ['v1', { data: { 'app.properties': `name=${name}\nretries=3\n` } }],
};

function manifest(kind, at) {
  const [team, role] = [pick(TEAMS, at), pick(ROLES, at >> 3)];
  const name = `${team}-${role}-${at}`;
  const labels = { 'app.kubernetes.io/name': name, 'app.kubernetes.io/part-of': team };
  const [apiVersion, body] = BODIES[kind]({ metadata: { labels }, spec: podSpec(name, `${team}/${role}`, at) }, name);
  return { apiVersion, kind, metadata: { name, namespace: team, labels: { ...labels } }, ...body };
}

/** Pods, their controllers, Services and ConfigMaps. */
export const workload = (count) => Array.from({ length: count }, (_, at) => manifest(pick(KINDS, at), at));

/** Pods alone. The first breaks no check, and the first 119 hold every violation. */
export const workloadPods = (count) => Array.from({ length: count }, (_, at) => manifest('Pod', at));
