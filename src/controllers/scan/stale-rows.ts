import { targetsType } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { parseApiVersion, type Resource } from '../../kube/resource.ts';
import type { ObjectReference } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { type StoredRow, unitOfRow } from '../reports/rows.ts';
import { reportStore } from '../reports/store.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { walk } from '../framework/walk.ts';
import type { Namespaces } from './namespaces.ts';
import type { ScanPlan } from './plan.ts';

/** Removes the rows of rules that are gone or no longer about that kind, and reports that are left with none. */
export async function removeStaleRows(
  host: Host,
  session: Session,
  owns: (key: string) => boolean,
  plan: ScanPlan,
  namespaces: Namespaces,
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
    const isAbout = ({ rule: { phase, targets } }: PolicyRule): boolean =>
      !type || phase !== 'validate' || targets.some((target) => targetsType({ ...target, version: '*' }, type));
    const units = ((report.results ?? []) as StoredRow[]).map(unitOfRow);
    const stale = units.filter((unit) => !plan.rulesOf(unit).some(isAbout));
    if (stale.length > 0) await store.write(scope, { units: new Set(stale), rows: [] }, report);
  };
  for (const namespace of namespaces.lists) {
    await walk(session, { ...store.collection(true), namespace }, prune);
    if (!namespace) await walk(session, store.collection(false), prune);
  }
}
