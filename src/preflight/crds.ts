import { CUSTOM_DEFINITIONS } from '../cluster/core-types.ts';
import { KEEP_ANNOTATIONS } from '../install/guard.ts';
import type { Resource } from '../kube/resource.ts';
import { KINDS } from '../policy/kinds.ts';
import { groupBy } from '../values/group-by.ts';
import { objectAt, valueAt } from '../values/json.ts';
import { parseYamlDocuments } from '../values/yaml.ts';
import { nameOf, type Hazard, type Inspection } from './inspection.ts';
import type { Release } from './kyverno.ts';

const VERSIONS = new Map(
  KINDS.filter(({ storageVersion }) => storageVersion).map(({ plural, group, versions }) => [
    `${plural}.${group}`,
    versions,
  ]),
);
const ANNOTATIONS = Object.entries(KEEP_ANNOTATIONS).map(([key, value]) => `${key}=${value}`);

/** The CRDs that would go, with all their objects, when Kyverno is removed. */
export async function checkCrds({ cluster, kyverno: { release } }: Inspection): Promise<Hazard[]> {
  const found = await Promise.all([...VERSIONS.keys()].map((name) => cluster.api.get({ ...CUSTOM_DEFINITIONS, name })));
  const all = found.filter((definition) => definition !== undefined);
  const uninstalled = deletedByUninstall(release);
  const threatened = groupBy(all, (definition) =>
    uninstalled.has(definition.metadata?.name) ? 'helm uninstall' : threatTo(definition, release),
  );
  const deletions = [...threatened].flatMap(([threat, definitions]): Hazard[] => {
    if (!threat) return [];
    const names = definitions.map(({ metadata }) => metadata?.name).join(' ');
    const annotate = `kubectl annotate --overwrite crd ${names} ${ANNOTATIONS.join(' ')}`;
    // An uninstall reads the annotations in the release's own manifest, and only an upgrade reads the live ones.
    const upgrade =
      "; then upgrade Kyverno's release with --reuse-values --set crds.install=false,openreports.installCrds=false";
    return [
      {
        check: 'crds',
        subject: 'CustomResourceDefinition',
        problem: `${threat} would delete these CRDs, and every object of their kinds: ${names}`,
        remedy: threat === 'helm uninstall' ? annotate + upgrade : annotate,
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

function deletedByUninstall(release: Release | undefined): Set<string | undefined> {
  const objects = parseYamlDocuments(release?.manifest ?? '').map((object): Resource => objectAt(object));
  const definitions = objects.filter((object) => object.kind === 'CustomResourceDefinition' && !isKeptByHelm(object));
  return new Set(definitions.map(({ metadata }) => metadata?.name));
}

function isKeptByHelm({ metadata }: Resource): boolean {
  return metadata?.annotations?.['helm.sh/resource-policy'] === 'keep';
}

function threatTo(definition: Resource, release: Release | undefined): string | undefined {
  const { name = '', annotations = {}, labels = {} } = definition.metadata ?? {};
  const marks = { ...labels, ...annotations };
  const helmRelease = marks['meta.helm.sh/release-name'];
  // Another tool's report CRDs do not go with Kyverno.
  const owners = [helmRelease, marks['argocd.argoproj.io/tracking-id'], marks['app.kubernetes.io/part-of']];
  if (!name.endsWith('kyverno.io') && !owners.some((owner) => owner?.includes('kyverno'))) return undefined;

  const syncOptions = (marks['argocd.argoproj.io/sync-options'] ?? '').split(',').map((option) => option.trim());
  // Before version 3, Argo CD tracked an object by the instance label alone.
  const isArgos =
    marks['argocd.argoproj.io/tracking-id'] ??
    marks['argocd.argoproj.io/instance'] ??
    (!helmRelease && marks['app.kubernetes.io/instance']);
  if (isArgos && !['Prune=false', 'Delete=false'].every((option) => syncOptions.includes(option)))
    return 'A prune by Argo CD';
  if (marks['kustomize.toolkit.fluxcd.io/name'] && marks['kustomize.toolkit.fluxcd.io/prune'] !== 'disabled')
    return 'A prune by Flux';
  return helmRelease && helmRelease !== release?.name && !isKeptByHelm(definition) ? 'helm uninstall' : undefined;
}
