import type { GroupVersionKind } from '../kube/resource.ts';
import type { Document } from '../policy/document.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import type { Ports } from '../runtime/ports.ts';
import type { JsonObject } from '../values/json.ts';

/** The likely mistakes of a policy that is being applied. `installed` are those whose mutations it may conflict with. */
export async function lintWarnings(
  document: Document,
  ports: Ports,
  installed: readonly Document[],
): Promise<string[]> {
  const { findMistakesWithPorts } = await import('../lint/with-ports.ts');
  // A schema that cannot be read leaves those fields unchecked, and must not keep the policy out.
  const customSchema = async (kind: GroupVersionKind): Promise<JsonObject | undefined> =>
    Promise.resolve(ports.customSchema(kind)).catch(() => undefined);
  const found = await findMistakesWithPorts(document, { discovery: ports.discovery, customSchema }, installed);
  return found.map(summarizeDiagnostic);
}
