// The API server adds a token volume, its mounts and two tolerations to every Pod. A signed Pod is compared without
// exactly these, so that any other volume, mount or toleration is a difference.
import { deepEqual, isObject, valueAt, type Json, type JsonObject } from '../../../values/json.ts';

const TOKEN_VOLUME_NAME = /^kube-api-access-[a-z\d]{5}$/;
const TOKEN_MOUNT = { mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true };
const TOKEN_SOURCES: Json[] = [
  { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
  { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
  { downwardAPI: { items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }] } },
];
const OPENSHIFT_SOURCE: Json = {
  configMap: { name: 'openshift-service-ca.crt', items: [{ key: 'service-ca.crt', path: 'service-ca.crt' }] },
};
const DEFAULT_TOLERATION = { operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 };
const NODE_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** Removes from a Pod what admission would have added to the `signed` manifest. */
export function withoutInjected(pod: Json, signed: Json = pod): Json {
  if (!isObject(pod) || !isObject(pod.spec)) return pod;
  const signedKeys = listAt(signed, 'spec', 'tolerations').map((toleration) => valueAt(toleration, ['key']));
  let spec = without(
    pod.spec,
    'tolerations',
    (toleration) => isDefaultToleration(toleration) && !signedKeys.includes(valueAt(toleration, ['key'])),
  );
  const volume = spec.automountServiceAccountToken === false ? undefined : listAt(spec, 'volumes').find(isTokenVolume);
  if (!isObject(volume)) return { ...pod, spec };
  const mount = { ...TOKEN_MOUNT, name: String(volume.name) };
  spec = without(spec, 'volumes', (one) => one === volume);
  for (const field of ['containers', 'initContainers']) {
    const unmounted = listAt(spec, field).map((container) =>
      isObject(container) ? without(container, 'volumeMounts', (one) => deepEqual(one, mount)) : container,
    );
    if (unmounted.length > 0) spec = { ...spec, [field]: unmounted };
  }
  return { ...pod, spec };
}

function isTokenVolume(volume: Json): boolean {
  const name = String(valueAt(volume, ['name']));
  return (
    TOKEN_VOLUME_NAME.test(name) &&
    [TOKEN_SOURCES, [...TOKEN_SOURCES, OPENSHIFT_SOURCE]].some((sources) =>
      deepEqual(volume, { name, projected: { defaultMode: 0o644, sources } }),
    )
  );
}

function isDefaultToleration(toleration: Json): boolean {
  return NODE_TAINTS.some((key) => deepEqual(toleration, { key, ...DEFAULT_TOLERATION }));
}

function listAt(value: Json, ...path: string[]): readonly Json[] {
  const list = valueAt(value, path);
  return Array.isArray(list) ? list : [];
}

/** A list that ends up empty becomes null, which the comparison reads as absent. */
function without(object: JsonObject, field: string, isInjected: (item: Json) => boolean): JsonObject {
  const kept = listAt(object, field).filter((item) => !isInjected(item));
  return { ...object, [field]: kept.length > 0 ? kept : null };
}
