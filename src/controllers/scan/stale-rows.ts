import { targetsType } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { parseApiVersion, type Resource } from '../../kube/resource.ts';
import type { Rule } from '../../runtime/rule.ts';
import type { ObjectReference } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { type StoredRow, unitOf, unitOfRow } from '../reports/rows.ts';
import { reportStore } from '../reports/store.ts';
import { walk } from '../framework/walk.ts';

/** The rules that may have rows in reports, by unit. */
export function reportedUnits(host: Host, sets: readonly PolicySet[]): Map<string, Rule[]> {
  const units = new Map<string, Rule[]>();
  for (const policy of sets.flatMap((set) => set.policies)) {
    for (const rule of policy.rules.filter((each) => reportStore(host).reports({ policy, rule: each }))) {
      const unit = unitOf({ policy, rule });
      units.set(unit, [...(units.get(unit) ?? []), rule]);
    }
  }
  return units;
}

/** Removes the rows of rules that are gone or no longer about that kind, and reports that are left with none. */
export async function removeStaleRows(
  host: Host,
  session: Session,
  owns: (key: string) => boolean,
  currentUnits: () => ReadonlyMap<string, readonly Rule[]>,
): Promise<void> {
  const store = reportStore(host);
  const prune = async (report: Resource): Promise<void> => {
    const scope = report.scope as ObjectReference | undefined;
    // Anyone may label a report as ours, and its scope decides where the write goes.
    const { name, namespace } = report.metadata ?? {};
    if (!scope?.uid || scope.uid !== name || scope.namespace !== namespace || !owns(scope.uid)) return;
    const type = host.cluster.discovery.current.findKind({
      ...parseApiVersion(scope.apiVersion ?? ''),
      kind: scope.kind,
    });
    const isAbout = ({ phase, targets }: Rule): boolean =>
      !type || phase !== 'validate' || targets.some((target) => targetsType({ ...target, version: '*' }, type));
    const units = ((report.results ?? []) as StoredRow[]).map(unitOfRow);
    const stale = units.filter((unit) => !currentUnits().get(unit)?.some(isAbout));
    if (stale.length > 0) await store.write(scope, { units: new Set(stale), rows: [] }, report);
  };
  for (const namespaced of [true, false]) await walk(session, store.collection(namespaced), prune);
}
