// Finds the Kyverno that a cluster runs: its namespace, Helm release, flags and ConfigMap.
import { gunzipSync } from 'node:zlib';
import { tolerate } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { CONFIG_MAPS, SECRETS } from '../cluster/core-types.ts';
import { HANDOVER_LABEL } from '../controllers/handover/kyverno.ts';
import type { Resource } from '../kube/resource.ts';
import { refuse } from '../offline/input/input-error.ts';
import { objectAt, objectsAt, valueAt, type JsonObject } from '../values/json.ts';
import { parseJson } from '../values/json/text.ts';

const DEPLOYMENTS = { group: 'apps', version: 'v1', resource: 'deployments' };
const MAX_RELEASE_BYTES = 256 << 20;
/** The values files of the hand-over set this key, which Kyverno's chart ignores. */
const HANDOVER_MARK = 'thyraHandover';

export interface Release {
  readonly name: string;
  readonly namespace: string;
  /** This is what the user gave the chart, as it was before the hand-over began to turn Kyverno off. */
  readonly values: JsonObject;
  /** The objects that `helm uninstall` would delete, as YAML. */
  readonly manifest: string;
}

export interface KyvernoInstallation {
  readonly namespace: string;
  readonly release: Release | undefined;
  /** The flags of its admission controller, without their dashes. It is undefined where there is no such Deployment. */
  readonly flags: Readonly<Record<string, string>> | undefined;
  /** The data of its ConfigMap, unless the hand-over has changed it. */
  readonly settings: Record<string, string> | undefined;
}

export async function findKyverno(cluster: Cluster, given: string | undefined): Promise<KyvernoInstallation> {
  const labelSelector = 'app.kubernetes.io/component=admission-controller';
  const candidates = await cluster.api.list({ ...DEPLOYMENTS, namespace: given, labelSelector });
  const deployments = candidates.filter((each) => containerOf(each));
  if (deployments.length > 1) refuse('several namespaces run Kyverno; choose one with --namespace');
  const [deployment] = deployments;
  const namespace = given ?? deployment?.metadata?.namespace ?? 'kyverno';
  const container = deployment && containerOf(deployment);
  const home = deployment?.metadata?.annotations?.['meta.helm.sh/release-namespace'] ?? namespace;
  const variable = objectsAt(container, 'env').find(({ name }) => name === 'INIT_CONFIG');
  const configMap = await cluster.api.get({ ...CONFIG_MAPS, namespace, name: String(variable?.value ?? 'kyverno') });
  const settings = configMap?.data as Record<string, string> | undefined;
  return {
    namespace,
    release: await findRelease(cluster, home),
    flags: container && flagsOf(container),
    settings: settings?.webhooks?.includes(HANDOVER_LABEL) ? undefined : settings,
  };
}

function containerOf(deployment: Resource): JsonObject | undefined {
  return objectsAt(deployment, 'spec', 'template', 'spec', 'containers').find(({ name }) => name === 'kyverno');
}

function flagsOf(container: JsonObject): Record<string, string> {
  const words = (container.args ?? []) as string[];
  const pairs = words.map((word) => /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? []);
  return Object.fromEntries(pairs.map(([, name = '', value = 'true']) => [name, value]));
}

async function findRelease(cluster: Cluster, namespace: string): Promise<Release | undefined> {
  const labelSelector = 'owner=helm,status in (deployed,superseded)';
  const secrets = await cluster.api.list({ ...SECRETS, namespace, labelSelector });
  let current: JsonObject | undefined;
  for (const revision of revisionsIn(secrets)) {
    if (valueAt(revision, ['chart', 'metadata', 'name']) !== 'kyverno') continue;
    current ??= revision;
    const values = objectAt(revision, 'config');
    if (values[HANDOVER_MARK]) continue;
    return { name: String(current.name), namespace, values, manifest: String(current.manifest) };
  }
  return current && { name: String(current.name), namespace, values: {}, manifest: String(current.manifest) };
}

/** What `helm uninstall` would delete of any release. Flux may store a release outside the namespace that it is for. */
export async function findManifest(cluster: Cluster, name: string, namespace: string): Promise<string | undefined> {
  const labelSelector = `owner=helm,status=deployed,name=${name}`;
  const secrets = await tolerate(cluster.api.list({ ...SECRETS, labelSelector }), 403);
  const revision = [...revisionsIn(secrets ?? [])].find((each) => each.namespace === namespace);
  return revision && String(revision.manifest);
}

/** Gives the latest first. Helm keeps each revision in a Secret, as JSON that is compressed and then encoded twice. */
function* revisionsIn(secrets: readonly Resource[]): Generator<JsonObject> {
  const numberOf = ({ metadata }: Resource): number => Number(metadata?.labels?.version);
  for (const secret of secrets.toSorted((left, right) => numberOf(right) - numberOf(left))) {
    const packed = Buffer.from(atob(String(valueAt(secret, ['data', 'release']))), 'base64');
    yield objectAt(parseJson(gunzipSync(packed, { maxOutputLength: MAX_RELEASE_BYTES }).toString()));
  }
}
