import { builtinDiscovery } from '../../kube/builtin.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { Diagnostic } from '../../policy/document.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import type { Manifest } from './manifests.ts';

/** No rule matches such a manifest, so without a warning it would look as if it had passed. */
export function misspeltKinds(manifests: readonly Manifest[]): Diagnostic[] {
  const discovery = builtinDiscovery();
  return manifests.flatMap(({ apiVersion, kind, read }) => {
    const { group } = parseApiVersion(apiVersion);
    if (discovery.findKind({ group, kind })) return [];
    const fix = didYouMean(
      kind,
      discovery.resources.filter((row) => row.group === group).map((row) => row.kind),
    );
    return fix
      ? { severity: 'warning', document: read(), path: ['kind'], message: `${apiVersion} has no kind "${kind}"`, fix }
      : [];
  });
}
