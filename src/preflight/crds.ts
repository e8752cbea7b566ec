import type { Cluster } from '../cluster/cluster.ts';
import { CUSTOM_DEFINITIONS } from '../cluster/core-types.ts';
import { KEEP_ANNOTATIONS } from '../install/guard.ts';
import type { Resource } from '../kube/resource.ts';
import { KINDS } from '../policy/kinds.ts';
import { groupBy } from '../values/group-by.ts';
import { objectAt, valueAt } from '../values/json.ts';
import { parseYamlDocuments } from '../values/yaml.ts';
import { findManifest, type Release } from './helm-release.ts';
import { nameOf, type Hazard, type Inspection } from './inspection.ts';

const VERSIONS = new Map(
  KINDS.filter(({ storageVersion }) => storageVersion).map(({ plural, group, versions }) => [
    `${plural}.${group}`,
    versions,
  ]),
);
const ANNOTATIONS = Object.entries(KEEP_ANNOTATIONS).map(([key, value]) => `${key}=${value}`);
const UNINSTALL = 'helm uninstall';

/** Finds the CRDs that would go, with all their objects, when Kyverno is removed. */
export async function checkCrds({ cluster, kyverno: { release } }: Inspection): Promise<Hazard[]> {
  const found = await Promise.all([...VERSIONS.keys()].map((name) => cluster.api.get({ ...CUSTOM_DEFINITIONS, name })));
  const all = found.filter((definition) => definition !== undefined);
  const kyvernos = all.filter(goesWithKyverno);
  const uninstalled = await deletedByUninstall(cluster, release, kyvernos);
  const threatened = groupBy(all, (definition) => {
    if (uninstalled.has(definition.metadata?.name)) return UNINSTALL;
    return kyvernos.includes(definition) ? pruneOf(definition) : undefined;
  });
  const deletions = [...threatened].flatMap(([threat, definitions]): Hazard[] => {
    if (!threat) return [];
    const names = definitions.map(({ metadata }) => metadata?.name).join(' ');
    const annotate = `kubectl annotate --overwrite crd ${names} ${ANNOTATIONS.join(' ')}`;
    // An uninstall reads the annotations in the release's own manifest, and only an upgrade reads the live ones.
    const upgrade =
      "; then upgrade the release that holds them, giving Kyverno's chart crds.install=false and openreports.installCrds=false";
    return [
      {
        check: 'crds',
        subject: 'CustomResourceDefinition',
        problem: `${threat} would delete these CRDs, and every object of their kinds: ${names}`,
        remedy: threat === UNINSTALL ? annotate + upgrade : annotate,
      },
    ];
  });
  return [...deletions, ...all.flatMap(checkStoredVersions)];
}

/** The API server refuses a new definition that lacks a version in which objects may still be stored. */
function checkStoredVersions(definition: Resource): Hazard[] {
  const name = definition.metadata?.name ?? '';
  const stored = (valueAt(definition, ['status', 'storedVersions']) ?? []) as string[];
  const unknown = stored.filter((version) => !VERSIONS.get(name)?.includes(version));
  if (unknown.length === 0 || !name.endsWith('kyverno.io')) return [];
  const problem = `It may hold objects in version ${unknown.join(', ')}, so Thyra's definition could not replace it.`;
  return [{ check: 'crds', subject: nameOf(definition), problem, remedy: `kyverno migrate --resource ${name}` }];
}

/** The CRDs may be in another release than Kyverno's own, such as that of a chart which has Kyverno's as a subchart. */
async function deletedByUninstall(
  cluster: Cluster,
  release: Release | undefined,
  definitions: readonly Resource[],
): Promise<Set<string | undefined>> {
  const deleted = deletedWith(release?.manifest ?? '');
  for (const held of groupBy(definitions, (definition) => releaseOf(definition).join()).values()) {
    const [name, namespace] = releaseOf(held[0]!);
    if (!name || (name === release?.name && namespace === release.namespace)) continue;
    const manifest = await findManifest(cluster, name, namespace);
    // Where the release cannot be read, only the live annotations are there to go by.
    deleted.push(...(manifest === undefined ? held.filter((each) => !isKeptByHelm(each)) : deletedWith(manifest)));
  }
  return new Set(deleted.map(({ metadata }) => metadata?.name));
}

function deletedWith(manifest: string): Resource[] {
  const objects = parseYamlDocuments(manifest).map((object): Resource => objectAt(object));
  return objects.filter((object) => object.kind === 'CustomResourceDefinition' && !isKeptByHelm(object));
}

function releaseOf({ metadata }: Resource): [name: string, namespace: string] {
  const annotations = metadata?.annotations ?? {};
  return [annotations['meta.helm.sh/release-name'] ?? '', annotations['meta.helm.sh/release-namespace'] ?? ''];
}

function isKeptByHelm({ metadata }: Resource): boolean {
  return metadata?.annotations?.['helm.sh/resource-policy'] === 'keep';
}

function marksOf({ metadata }: Resource): Record<string, string> {
  return { ...metadata?.labels, ...metadata?.annotations };
}

/** Another tool's report CRDs do not go with Kyverno. */
function goesWithKyverno(definition: Resource): boolean {
  const marks = marksOf(definition);
  const owners = ['meta.helm.sh/release-name', 'argocd.argoproj.io/tracking-id', 'app.kubernetes.io/part-of'];
  return definition.metadata?.name?.endsWith('kyverno.io') || owners.some((key) => marks[key]?.includes('kyverno'));
}

function pruneOf(definition: Resource): string | undefined {
  const marks = marksOf(definition);
  const syncOptions = (marks['argocd.argoproj.io/sync-options'] ?? '').split(',').map((option) => option.trim());
  // Before version 3, Argo CD tracked an object by the instance label alone.
  const isArgos =
    marks['argocd.argoproj.io/tracking-id'] ??
    marks['argocd.argoproj.io/instance'] ??
    (!marks['meta.helm.sh/release-name'] && marks['app.kubernetes.io/instance']);
  if (isArgos && !['Prune=false', 'Delete=false'].every((option) => syncOptions.includes(option)))
    return 'A prune by Argo CD';
  if (marks['kustomize.toolkit.fluxcd.io/name'] && marks['kustomize.toolkit.fluxcd.io/prune'] !== 'disabled')
    return 'A prune by Flux';
  return undefined;
}
