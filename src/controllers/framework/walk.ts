import { scanTypes, storedRequest, targetsType } from '../../cluster/scan-types.ts';
import type { Collection } from '../../cluster/paths.ts';
import type { Session } from '../../cluster/session.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { takeTurn } from '../../pacing/pause.ts';
import { hidesFrom } from '../settings/settings.ts';
import type { Host } from './host.ts';
import type { PolicyRule } from './rules.ts';

const CONCURRENCY = 8;
const NAMESPACE_NAME = /^[a-z0-9-]+$/;

/** Visits a collection a page at a time. A visit that fails does not stop the rest; the first failure is thrown last. */
export async function walk(
  { api, signal }: Session,
  collection: Collection,
  visit: (resource: Resource) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  for await (const { items } of api.pages(collection, signal, true)) {
    const remaining = items.values();
    const work = async (): Promise<void> => {
      for (const item of remaining) {
        // Admission shares this thread, and a visit that awaits nothing would keep it waiting.
        await takeTurn();
        if (signal.aborted) return;
        await visit(item).catch((error: unknown) => (failures[0] ??= error));
      }
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
  }
  if (failures.length > 0) throw failures[0];
}

/** Visits the stored resources that a rule may match, but not those that are filtered or already being deleted. */
export async function walkTargets(
  host: Host,
  session: Session,
  { policy, rule }: PolicyRule,
  visit: (admission: AdmissionRequest, resource: Resource) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  const operation = rule.targets.some((target) => target.operations.includes('CREATE')) ? 'CREATE' : 'UPDATE';
  for (const row of scanTypes(host.cluster.discovery.current, rule.targets)) {
    if (policy.namespace && !row.namespaced) continue;
    const visitStored = async (resource: Resource): Promise<void> => {
      const { namespace = '', name = '', deletionTimestamp } = resource.metadata ?? {};
      if (deletionTimestamp || hidesFrom(host.settings(), rule, row, namespace, name)) return;
      await visit(storedRequest(row, resource, operation), resource);
    };
    for (const namespace of namespacesToList({ policy, rule }, row))
      await walk(session, { ...row, namespace }, visitStored).catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}

/** Where a rule's resources of one type are. The server may have rights only there. Undefined is all namespaces. */
export function namespacesToList({ policy, rule }: PolicyRule, type: ApiResource): (string | undefined)[] {
  if (policy.namespace || !type.namespaced) return [policy.namespace];
  const named = rule.targets
    .filter((target) => targetsType(target, type))
    .flatMap(({ namespaces = ['*'] }) => namespaces);
  return named.every((name) => NAMESPACE_NAME.test(name)) ? [...new Set(named)] : [undefined];
}
