// Adds what the API server needs and no policy asked about, such as an image, a selector or the volume of a mount.
import { fieldSchema, type Schema } from '../../kube/openapi.ts';
import { isObject, type Json, type JsonObject, objectsAt, valueAt } from '../../values/json.ts';
import { BACKEND, NEEDED } from './conventions.ts';

const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

function child(map: JsonObject, key: string): JsonObject {
  return (map[key] ??= {}) as JsonObject;
}

function makeDistinct(items: readonly JsonObject[], key: string): void {
  const seen = new Set<Json | undefined>();
  for (const [at, item] of items.entries()) {
    const value = item[key];
    if (value !== undefined && seen.has(value))
      item[key] = typeof value === 'number' ? value + at : `${String(value)}-${at + 1}`;
    seen.add(item[key]);
  }
}

/** Gives a map that must have one of some fields the first of them. */
function oneOf(fallback: JsonObject, isChoice: (key: string) => boolean): (map: JsonObject) => void {
  return (map) => Object.keys(map).some(isChoice) || Object.assign(map, structuredClone(fallback));
}

function completePod(spec: JsonObject): void {
  const containers = CONTAINER_LISTS.flatMap((list) => objectsAt(spec[list]));
  makeDistinct(containers, 'name');
  makeDistinct(objectsAt(spec['volumes']), 'name');
  for (const container of containers) {
    makeDistinct(objectsAt(container['volumeMounts']), 'mountPath');
    for (const { name = '' } of objectsAt(container['volumeMounts'])) {
      const volumes = objectsAt(spec['volumes']);
      if (!volumes.some((volume) => volume['name'] === name)) spec['volumes'] = [...volumes, { name, emptyDir: {} }];
    }
  }
  const contexts = [spec, ...containers].map((each) => each['securityContext']);
  if (contexts.some((context) => valueAt(context, ['procMount']) === 'Unmasked')) spec['hostUsers'] ??= false;
  if (contexts.some((context) => valueAt(context, ['windowsOptions', 'hostProcess']) === true)) {
    spec['hostNetwork'] ??= true;
    if (containers.some((each) => valueAt(each, ['securityContext', 'windowsOptions', 'hostProcess']) !== true)) {
      child(child(spec, 'securityContext'), 'windowsOptions')['hostProcess'] ??= true;
    }
  }
  if (spec['hostNetwork'] !== true) return;
  for (const port of containers.flatMap((container) => objectsAt(container['ports'])))
    port['containerPort'] = port['hostPort'] || (port['containerPort'] ?? 8080);
}

function templateLabels(spec: JsonObject): JsonObject {
  const labels = child(child(child(spec, 'template'), 'metadata'), 'labels');
  const selector = spec['selector'];
  const selected = valueAt(selector, ['matchLabels']);
  if (isObject(selected)) Object.assign(labels, { ...selected, ...labels });
  if (Object.keys(labels).length === 0) labels['app'] = 'example';
  return { ...labels };
}

function selectTemplate(spec: JsonObject): void {
  const labels = templateLabels(spec);
  const selector = child(spec, 'selector');
  if (Object.keys(selector['matchLabels'] ?? {}).length === 0) selector['matchLabels'] = labels;
}

function nameProfile(profile: JsonObject): void {
  if (profile['type'] === 'Localhost') profile['localhostProfile'] ??= 'example';
}

const hasHandler = oneOf({ exec: { command: ['true'] } }, (key) =>
  ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'].includes(key),
);

const STEPS: Readonly<Record<string, (map: JsonObject) => void>> = {
  PodSpec: completePod,
  Probe: hasHandler,
  LifecycleHandler: hasHandler,
  EnvVarSource: oneOf({ fieldRef: { fieldPath: 'metadata.name' } }, () => true),
  EnvFromSource: oneOf({ configMapRef: { name: 'example' } }, (key) => key !== 'prefix'),
  SeccompProfile: nameProfile,
  AppArmorProfile: nameProfile,
  Toleration: (toleration) => toleration['key'] || (toleration['operator'] ??= 'Exists'),
  DeploymentSpec: selectTemplate,
  DaemonSetSpec: selectTemplate,
  ReplicaSetSpec: selectTemplate,
  StatefulSetSpec: selectTemplate,
  ReplicationControllerSpec: (spec) => (spec['selector'] ??= templateLabels(spec)),
  JobSpec: (spec) => (child(child(spec, 'template'), 'spec')['restartPolicy'] ??= 'Never'),
  ServiceSpec: (spec) => {
    const ports = objectsAt(spec['ports']);
    makeDistinct(ports, 'port');
    if (ports.length > 1) for (const [at, port] of ports.entries()) port['name'] ??= `port-${at + 1}`;
    if (spec['type'] === 'ExternalName') spec['externalName'] ??= 'example.com';
    else if (ports.some((port) => port['nodePort'])) spec['type'] ??= 'NodePort';
  },
  IngressSpec: (spec) => objectsAt(spec['rules']).length > 0 || (spec['defaultBackend'] ??= structuredClone(BACKEND)),
  IngressBackend: oneOf(BACKEND, () => true),
  PersistentVolumeSpec: oneOf({ csi: { driver: 'example.com', volumeHandle: 'example' } }, (key) =>
    /^(?:hostPath|nfs|csi|local)$/.test(key),
  ),
  Subject: (subject) => subject['kind'] !== 'ServiceAccount' || (subject['namespace'] ??= 'default'),
  CrossVersionObjectReference: (reference) => (reference['apiVersion'] ??= 'apps/v1'),
};

/** Gives a copy. It never removes a field. */
export function complete(value: Json, schema: Schema | undefined): Json {
  if (Array.isArray(value)) return value.map((item) => complete(item, schema?.items));
  if (!isObject(value)) return value;
  const title = schema?.title ?? '';
  const needed = Object.entries(NEEDED[title] ?? {}).filter(([key]) => {
    const given = value[key];
    return given === undefined || (Array.isArray(given) && given.length === 0);
  });
  const map = Object.fromEntries(
    [...Object.entries(value), ...needed].map(([key, item]) => [key, complete(item, fieldSchema(schema, key))]),
  );
  STEPS[title]?.(map);
  return map;
}
