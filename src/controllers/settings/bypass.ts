import { parentKind } from '../../engine/request-scope.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import type { ClusterSettings } from './settings.ts';

/** Whether the settings keep a request from every policy. */
export function bypasses(settings: ClusterSettings, admission: AdmissionRequest, ports: Ports): Awaitable<boolean> {
  const { subResource = '', namespace = '', name = '', userInfo } = admission;
  // A filter names a subresource by the kind of its parent, and the request has that of its body.
  const kind = parentKind(admission, ports);
  // The records of pending work are the engine's own, and a policy on them could set off work without end.
  if (kind.kind === 'UpdateRequest' && kind.group === 'kyverno.io') return true;
  return settings.filtersResource(kind, subResource, namespace, name) || settings.excludesUser(userInfo, ports);
}
