import type { JsonPath } from '../values/json.ts';
import { parsePointer } from '../values/json/pointer.ts';
import type { Findings } from './findings.ts';
import { HOLE } from './jmespath-shapes.ts';
import { ANY, canBe, itemsOf, union, resolveField, valuesOf, type Shapes } from './shapes.ts';

/**
 * Gives the shapes at a JSON Pointer, and reports a step that cannot exist. The pointer is written at `offset` in the
 * text at `path`.
 */
export function resolvePointer(
  root: Shapes,
  pointer: string,
  { path }: { path: JsonPath },
  offset: number,
  findings: Findings | undefined,
): Shapes {
  if (pointer === '/' || !pointer.startsWith('/')) return ANY;
  const written = pointer.split('/').slice(1);
  let end = offset;
  return parsePointer(pointer).reduce((shapes, name, index) => {
    const start = end + 1;
    end = start + (written[index]?.length ?? 0);
    if (name === '' || name.includes(HOLE)) return union(itemsOf(shapes), valuesOf(shapes));
    if (/^(?:-|-?\d+)$/.test(name) && canBe(shapes, 'array')) return itemsOf(shapes);
    const place = offset < 0 ? { path } : { path, span: { start, end } };
    return resolveField(
      shapes,
      { name, place, guarded: false, listFix: `put an index before it, as in /0/${name}` },
      findings,
    );
  }, root);
}
