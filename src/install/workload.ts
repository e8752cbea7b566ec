import type { Resource } from '../kube/resource.ts';
import type { JsonObject } from '../values/json.ts';
import { cleanupAccountName, labelled, labelsOf, webhookOwnerName, type Installation } from './installation.ts';

const SHUTDOWN_DELAY_SECONDS = 10;
/** The longest webhook timeout, and time for the controllers to stop. */
const DRAIN_SECONDS = 40;

/** The Deployment, its Services and its disruption budget. */
export function workloadObjects(installation: Installation): Resource[] {
  const { name, namespace, replicas } = installation;
  const labels = labelsOf(installation);
  const selector = { matchLabels: labels };
  const object = (apiVersion: string, kind: string, suffix: string, spec: JsonObject): Resource =>
    labelled(installation, apiVersion, kind, { name: name + suffix, namespace }, { spec });
  const service = (suffix: string, portName: string, port: number): Resource =>
    object('v1', 'Service', suffix, { selector: labels, ports: [{ name: portName, port, targetPort: portName }] });
  return [
    service('-svc', 'https', 443),
    service('-svc-metrics', 'metrics', 8000),
    object('apps/v1', 'Deployment', '', {
      replicas,
      selector,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      template: { metadata: { labels }, spec: podSpec(installation) },
    }),
    object('policy/v1', 'PodDisruptionBudget', '', {
      selector,
      maxUnavailable: 1,
      unhealthyPodEvictionPolicy: 'AlwaysAllow',
    }),
  ];
}

function podSpec(installation: Installation): JsonObject {
  return {
    serviceAccountName: installation.name,
    terminationGracePeriodSeconds: SHUTDOWN_DELAY_SECONDS + DRAIN_SECONDS,
    // The image names its user. A user here would be refused by OpenShift, which assigns its own.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: labelsOf(installation) },
      },
    ],
    containers: [container(installation)],
    volumes: [{ name: 'tmp', emptyDir: { sizeLimit: '64Mi' } }],
  };
}

function container(installation: Installation): JsonObject {
  const { name, namespace, image, shadow } = installation;
  const probe = (path: string, periodSeconds: number, failureThreshold: number): JsonObject => ({
    httpGet: { path, port: 'metrics' },
    periodSeconds,
    timeoutSeconds: 5,
    failureThreshold,
  });
  return {
    name: 'thyra',
    image,
    imagePullPolicy: 'IfNotPresent',
    args: [
      'serve',
      '--listen=:9443',
      '--probe-listen=:8000',
      `--name=${name}`,
      `--namespace=${namespace}`,
      `--shutdown-delay=${SHUTDOWN_DELAY_SECONDS}s`,
      `--webhook-owner=${webhookOwnerName(installation)}`,
      ...(shadow
        ? ['--shadow']
        : [`--cleanup-as=system:serviceaccount:${namespace}:${cleanupAccountName(installation)}`, '--guard-crds']),
    ],
    env: [{ name: 'HOME', value: '/tmp' }],
    ports: [
      { name: 'https', containerPort: 9443 },
      { name: 'metrics', containerPort: 8000 },
    ],
    startupProbe: probe('/livez', 2, 150),
    livenessProbe: probe('/livez', 10, 6),
    readinessProbe: probe('/readyz', 2, 3),
    // No CPU limit: throttling would delay every write to the cluster.
    resources: { requests: { cpu: '100m', memory: '192Mi' }, limits: { memory: '768Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
  };
}
