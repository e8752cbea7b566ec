// What Kubernetes demands of a manifest beyond its schema, and the values that make a witness easy to read.
import type { Value } from '../../cel/index.ts';
import type { JsonObject } from '../../values/json.ts';
import { requiredFields } from '../logic/term.ts';
import type { Term } from '../logic/types.ts';
import type { ValuePreferences } from '../solver/model.ts';

const LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const SUBDOMAIN = `${LABEL}(?:\\.${LABEL})*`;
const WORD = '[A-Za-z0-9](?:[\\w.-]*[A-Za-z0-9])?';

export const SYNTAX = {
  label: `^${LABEL}$`,
  subdomain: `^${SUBDOMAIN}$`,
  labelKey: `^(?:${SUBDOMAIN}/)?${WORD}$`,
  labelValue: `^(?:${WORD})?$`,
  sysctl: '^[a-z0-9_]+(?:\\.[a-z0-9_]+)*$',
  appArmorProfile: '^(?:runtime/default|unconfined|localhost/[a-z0-9-]+)$',
  portName: '^[a-z][a-z0-9]*$',
  percentage: '^\\d\\d?%$|^100%$',
  time: '^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\dZ$',
  address: '^(?:(?:[1-9]\\d?|1\\d\\d|2[0-4]\\d|25[0-5]|0)\\.){3}(?:[1-9]\\d?|1\\d\\d|0)$',
};

interface Field {
  readonly preferred?: readonly Value[];
  readonly syntax?: string;
  readonly range?: readonly [number, number];
  readonly isRefused?: boolean;
}

const named = (syntax: string, ...preferred: string[]): Field => ({ syntax, preferred });
const CONTAINER_NAME = named(SYNTAX.label, 'app', 'helper', 'proxy', 'worker');
const IMAGE = named('^[!-~]+$', 'nginx:1.27', 'nginx', 'registry.example.com/app:1.0');
const REFERENCE = named(SYNTAX.subdomain);
const HOST = named(`^(?:\\*\\.)?${SUBDOMAIN}$`, 'shop.example.com', 'example.com', '*.example.com');
const PATH = named('^/[!-~]*$', '/data', '/cache', '/srv');
const USER_ID: Field = { range: [0, 2 ** 31 - 1], preferred: [1000] };
export const NOT_FOR_EPHEMERAL = ['ports', 'resources', 'lifecycle', 'livenessProbe', 'readinessProbe', 'startupProbe'];

/** Each key is the name of a type and one of its fields. `[]` is an item of a list. */
export const FIELDS: Readonly<Record<string, Field>> = {
  name: named(SYNTAX.subdomain, 'example'),
  namespace: named(SYNTAX.label, 'default', 'shop'),
  group: named(SYNTAX.subdomain),
  version: named('^v\\d+(?:(?:alpha|beta)\\d+)?$'),
  kind: named('^[A-Z][A-Za-z0-9]*$'),
  'ObjectMeta.namespace': named(SYNTAX.label, 'default', 'shop'),
  'ObjectMeta.name': named('^[a-z0-9]$|^[a-z0-9][a-z0-9.-]*[a-z0-9]$'),
  'UserInfo.username': { preferred: ['alice', 'bob'] },
  'Container.name': CONTAINER_NAME,
  'Container.image': IMAGE,
  'EphemeralContainer.name': named(SYNTAX.label, 'debugger', 'shell'),
  'EphemeralContainer.image': IMAGE,
  ...Object.fromEntries(NOT_FOR_EPHEMERAL.map((name) => [`EphemeralContainer.${name}`, { isRefused: true }])),
  'ContainerPort.containerPort': { preferred: [8080] },
  'ContainerPort.hostPort': { range: [0, 65_535], preferred: [8080] },
  'ContainerPort.name': named(SYNTAX.portName, 'http'),
  'EnvVar.name': named('^[ -<>-~]+$', 'MODE', 'LEVEL'),
  'Volume.name': named(SYNTAX.label, 'data', 'cache'),
  'VolumeMount.name': named(SYNTAX.label, 'data', 'cache'),
  'VolumeMount.mountPath': PATH,
  'HostPathVolumeSource.path': PATH,
  'NFSVolumeSource.path': PATH,
  'PodSpec.serviceAccountName': REFERENCE,
  'PodSpec.priorityClassName': REFERENCE,
  'PodSpec.runtimeClassName': REFERENCE,
  'PodSpec.nodeName': REFERENCE,
  'PodOS.name': named('^(?:linux|windows)$', 'linux'),
  'SecretKeySelector.name': REFERENCE,
  'SecretEnvSource.name': REFERENCE,
  'SecretVolumeSource.secretName': REFERENCE,
  'Sysctl.name': named(SYNTAX.sysctl, 'kernel.msgmax'),
  'Toleration.key': named(SYNTAX.labelKey),
  'Capabilities.add[]': { preferred: ['SYS_ADMIN', 'NET_RAW'] },
  'Capabilities.drop[]': { preferred: ['NET_RAW', 'CHOWN'] },
  'SecurityContext.runAsUser': USER_ID,
  'SecurityContext.runAsGroup': USER_ID,
  'PodSecurityContext.runAsUser': USER_ID,
  'PodSecurityContext.runAsGroup': USER_ID,
  'PodSecurityContext.fsGroup': USER_ID,
  'PodSecurityContext.supplementalGroups[]': USER_ID,
  'TopologySpreadConstraint.maxSkew': { range: [1, 1000] },
  'CronJobSpec.schedule': { preferred: ['0 * * * *'] },
  'ServicePort.port': { preferred: [80] },
  'ServicePort.nodePort': { range: [30_000, 32_767] },
  'ServiceSpec.externalIPs[]': named(SYNTAX.address, '203.0.113.7'),
  'ServiceSpec.externalName': HOST,
  'IngressRule.host': HOST,
  'IngressTLS.hosts[]': HOST,
  'HTTPIngressPath.path': PATH,
  'RoleRef.apiGroup': named('^rbac\\.authorization\\.k8s\\.io$', 'rbac.authorization.k8s.io'),
  'RoleRef.kind': named('^(?:Cluster)?Role$', 'ClusterRole'),
  'Subject.kind': named('^(?:User|Group|ServiceAccount)$', 'User'),
  'PolicyRule.verbs[]': { preferred: ['get'] },
  'PolicyRule.resources[]': { preferred: ['pods'] },
  'PolicyRule.apiGroups[]': { preferred: [''] },
  'OwnerReference.apiVersion': { preferred: ['v1'] },
  'CrossVersionObjectReference.kind': { preferred: ['Deployment'] },
};

export const BACKEND = { service: { name: 'example', port: { number: 80 } } };
const STORAGE = { storage: '1Gi' };

/** The fields that the API server demands of each type, with what a witness gets where nothing else is asked for. */
export const NEEDED: Readonly<Record<string, JsonObject>> = {
  PodSpec: { containers: [{ name: 'app' }] },
  Container: { image: 'nginx:1.27' },
  EphemeralContainer: { image: 'nginx:1.27' },
  SecretKeySelector: { name: 'example' },
  SecretEnvSource: { name: 'example' },
  SecretVolumeSource: { secretName: 'example' },
  ConfigMapVolumeSource: { name: 'example' },
  EphemeralVolumeSource: { volumeClaimTemplate: { spec: {} } },
  ExecAction: { command: ['true'] },
  Service: { spec: {} },
  ServiceSpec: { ports: [{ port: 80 }] },
  Ingress: { spec: {} },
  HTTPIngressRuleValue: { paths: [{ pathType: 'Prefix', backend: BACKEND }] },
  HTTPIngressPath: { path: '/' },
  PersistentVolumeClaim: { spec: {} },
  PersistentVolumeClaimSpec: { accessModes: ['ReadWriteOnce'], resources: { requests: STORAGE } },
  PersistentVolume: { spec: {} },
  PersistentVolumeSpec: { accessModes: ['ReadWriteOnce'], capacity: STORAGE },
  PolicyRule: { apiGroups: [''], resources: ['pods'], verbs: ['get'] },
  HorizontalPodAutoscaler: {
    spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'example' } },
  },
};

/** Whether the field holds a name, in which Kubernetes allows none of the characters of a pattern. */
export function holdsName(field: string): boolean {
  return [SYNTAX.label, SYNTAX.subdomain, SYNTAX.sysctl].includes(FIELDS[field]?.syntax ?? '');
}

export function fieldNameOf({ origin, parent, name }: Term): string {
  if (origin.kind === 'root') return origin.name;
  return parent && origin.kind === 'item' ? `${fieldNameOf(parent)}[]` : `${parent?.schema?.title}.${name}`;
}

export const READABLE: ValuePreferences = {
  preferred(term) {
    const { schema, origin } = term;
    if (origin.kind === 'root' && schema?.default) return [schema.default];
    const byType =
      schema?.title === 'Quantity'
        ? ['1', '1Gi', '500m']
        : schema?.format === 'date-time'
          ? ['2027-01-01T00:00:00Z']
          : [];
    const byField = FIELDS[fieldNameOf(term)]?.preferred ?? [];
    return [
      ...byField,
      ...byType,
      ...(schema?.enum ?? []),
      ...(schema?.title === 'IntOrString' ? ['http', '50%'] : []),
      'example',
      'other',
      1,
      2,
    ];
  },
  usualFields: ({ schema }) => requiredFields(schema),
};
