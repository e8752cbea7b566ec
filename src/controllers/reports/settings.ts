import type { GroupVersionResource } from '../../kube/resource.ts';
import { STATUSES } from '../../runtime/outcome.ts';
import { PHASES } from '../../runtime/request.ts';

export type ReportType = GroupVersionResource & { readonly kind: string };

export interface ReportSettings {
  /** This is undefined where reports are turned off. */
  readonly types: { readonly namespaced: ReportType; readonly cluster: ReportType } | undefined;
  readonly results: ReadonlySet<string>;
  readonly phases: ReadonlySet<string>;
}

const APIS = new Map([
  ['wgpolicyk8s.io', { version: 'v1alpha2', kind: 'PolicyReport' }],
  ['openreports.io', { version: 'v1alpha1', kind: 'Report' }],
]);

// These get no report. An Event cannot own one, and Leases and pending records change too often.
const NO_OWNERS = new Set(['events', 'leases', 'updaterequests']);

export function reportSettings(flags: Readonly<Record<string, unknown>>): ReportSettings {
  const [group = ''] = choices('--report-api', flags.reportApi, [...APIS.keys(), 'none']);
  const api = APIS.get(group);
  const type = (kind: string): ReportType => ({
    group,
    version: api!.version,
    kind,
    resource: `${kind.toLowerCase()}s`,
  });
  return {
    types: api && { namespaced: type(api.kind), cluster: type(`Cluster${api.kind}`) },
    results: new Set(choices('--report-results', flags.reportResults, STATUSES)),
    phases: new Set(
      api
        ? choices(
            '--report-rules',
            flags.reportRules,
            PHASES.filter((phase) => phase !== 'cleanup'),
          )
        : [],
    ),
  };
}

export function canOwnReport({ group, resource }: GroupVersionResource): boolean {
  const isOurs = group === '' || group.endsWith('.k8s.io') || group === 'kyverno.io';
  return !APIS.has(group) && !(isOurs && NO_OWNERS.has(resource));
}

function choices(flag: string, value: unknown, allowed: readonly string[]): string[] {
  const given = String(value)
    .split(',')
    .map((each) => each.trim());
  const wrong = given.find((each) => !allowed.includes(each));
  if (wrong !== undefined) throw new Error(`${flag} takes ${allowed.join(', ')}, and not "${wrong}"`);
  return given;
}
