import { builtinDiscovery } from '../../kube/builtin.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { formatApiVersion, parseApiVersion } from '../../kube/resource.ts';
import { didYouMean, nearestName } from '../../values/text/nearest.ts';
import type { Catalog } from '../catalog.ts';
import type { LintInput } from '../check.ts';
import type { Findings } from '../findings.ts';
import { isOpenEnded, type Mention } from '../outline/outline.ts';
import { isComputed } from '../outline/templates.ts';
import { abridge } from '../shapes.ts';

/** Custom kinds are often two letters from a short built-in one, as Route is from Role. */
const SHORTEST_FOR_TWO_EDITS = 8;

export function checkKinds({ outline, catalog, findings }: LintInput): void {
  for (const mention of [...outline.selections, ...outline.mentions]) {
    if (mention.rows.length === 0 && !isOpenEnded(mention) && !isComputed(mention.text))
      reportUnknownKind(mention, catalog, findings);
  }
}

function reportUnknownKind({ path, text, names, by }: Mention, catalog: Catalog, findings: Findings): void {
  const place = { path };
  const name = names[by];
  const parents = catalog.find({ ...names, subresource: '' });
  if (parents.length > 0) {
    const known = [
      ...new Set(catalog.find({ ...names, subresource: '?*' }).flatMap(({ subresource }) => subresource ?? [])),
    ];
    const fix =
      didYouMean(names.subresource, known) ?? (known.length > 0 ? `use one of ${abridge(known)}` : `write ${name}`);
    return findings.error('unknown-kind', place, `${name} has no subresource "${names.subresource}"`, fix);
  }

  if (names.version.includes('/')) {
    const { group, version } = parseApiVersion(names.version);
    const fix = `put ${group} in apiGroups and ${version} in apiVersions`;
    return findings.error('unknown-kind', place, `"${names.version}" is not a version`, fix);
  }

  // The compiler refuses the kind of a subresource's body, such as Scale.
  if (names.group === '*' && catalog.rows.some(({ kind, bodyKind }) => kind !== name && bodyKind?.kind === name))
    return;

  const isBuiltinGroup = builtinDiscovery().resources.some(({ group }) => group === names.group);
  const [moved] = catalog.rows.filter((row) => row[by] === name && (isBuiltinGroup || isNearGroup(row, names.group)));
  if (moved) {
    // Another version of the right group may be served by another release.
    const severity = moved.group === names.group || names.group === '*' ? 'warning' : 'error';
    const where = names.group === '*' ? names.version : formatApiVersion(names);
    return findings.add(
      severity,
      'unknown-kind',
      place,
      `${name} is not served in ${where}`,
      `use ${formatApiVersion(moved)}`,
    );
  }

  const meant = meantName(
    name,
    by,
    catalog.find({ ...names, kind: '*', resource: '*', version: '*', subresource: '' }),
  );
  if (meant) return findings.error('unknown-kind', place, `unknown ${by} "${name}"`, `did you mean "${meant}"?`);
  if (isBuiltinGroup)
    return findings.warn('unknown-kind', place, `unknown ${by} "${name}"`, 'see `kubectl api-resources`');
  findings.warn('missing-schema', place, `"${text}" is not known, so its fields are not checked`, 'give its CRD too');
}

function isNearGroup(row: ApiResource, group: string): boolean {
  return (
    group === '*' ||
    nearestName(group, [row.group]) !== undefined ||
    (row.group === '' && ['core', 'v1'].includes(group))
  );
}

function meantName(name: string, by: Mention['by'], rows: readonly ApiResource[]): string | undefined {
  const lower = name.toLowerCase();
  const respelt = rows.find(({ kind, resource }) => kind.toLowerCase() === lower || resource === lower);
  const nearest = nearestName(
    name,
    rows.map((row) => row[by]),
    name.length < SHORTEST_FOR_TWO_EDITS ? 1 : 2,
  );
  return respelt?.[by] ?? nearest;
}
