import { Cache, withoutManagedFields } from '../../cluster/cache.ts';
import type { Address } from '../../cluster/paths.ts';
import type { Session } from '../../cluster/session.ts';
import type { Resource } from '../../kube/resource.ts';
import { Observable } from './observable.ts';

/** Follows one named resource, which is undefined while there is none. RBAC may grant this by `resourceNames`. */
export async function watchOne(session: Session, address: Address): Promise<Observable<Resource | undefined>> {
  const resource = new Observable<Resource | undefined>(undefined);
  const collection = { ...address, fieldSelector: `metadata.name=${address.name}` };
  await new Cache(session, collection, { project: withoutManagedFields, onChange: (_, value) => resource.set(value) })
    .ready;
  return resource;
}
