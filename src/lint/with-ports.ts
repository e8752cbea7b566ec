import type { Schema } from '../kube/openapi.ts';
import { formatApiVersion, type GroupVersionKind } from '../kube/resource.ts';
import type { Diagnostic, Document } from '../policy/document.ts';
import type { Ports } from '../runtime/ports.ts';
import { findMistakes } from './lint.ts';

/** The fields of any further custom kinds go unchecked. */
const MAX_FETCHED_SCHEMAS = 16;

/** Runs `findMistakes` with a cluster's kinds. It fetches only the schemas that the document needs. */
export async function findMistakesWithPorts(
  document: Document,
  ports: Pick<Ports, 'discovery' | 'customSchema'>,
  installed: readonly Document[],
): Promise<Diagnostic[]> {
  const keyOf = (gvk: GroupVersionKind): string => `${formatApiVersion(gvk)}/${gvk.kind}`;
  const discovery = ports.discovery();
  const wanted = new Map<string, GroupVersionKind>();
  findMistakes([document], { discovery, customSchema: (gvk) => void wanted.set(keyOf(gvk), gvk) });
  const fetched = [...wanted]
    .slice(0, MAX_FETCHED_SCHEMAS)
    .map(async ([key, gvk]) => [key, await ports.customSchema(gvk)] as const);
  const schemas = new Map<string, Schema | undefined>(await Promise.all(fetched));
  const isOther = ({ value }: Document): boolean =>
    value.kind !== document.value.kind ||
    value.metadata?.name !== document.value.metadata?.name ||
    value.metadata?.namespace !== document.value.metadata?.namespace;
  return findMistakes([document], {
    discovery,
    customSchema: (gvk) => schemas.get(keyOf(gvk)),
    installed: installed.filter(isOther),
  });
}
