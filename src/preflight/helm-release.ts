// Reads Helm's releases from the Secrets in which it stores them.
import { gunzipSync } from 'node:zlib';
import { tolerate } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { SECRETS } from '../cluster/core-types.ts';
import type { Resource } from '../kube/resource.ts';
import { type JsonObject, objectAt, valueAt } from '../values/json.ts';
import { parseJson } from '../values/json/text.ts';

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

/** Finds the release of Kyverno's chart in a namespace. */
export async function findRelease(cluster: Cluster, namespace: string): Promise<Release | undefined> {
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
