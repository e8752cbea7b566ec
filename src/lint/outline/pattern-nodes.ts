import { parseAnchor } from '../../rules/classic/pattern/anchor.ts';
import { isObject, type Json, type JsonPath } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { fieldOf, itemsOf, valuesOf, type Shapes } from '../shapes.ts';
import type { Fragment } from './outline.ts';
import { isComputed } from './templates.ts';

/** A field or list item of a pattern, a merge patch or generated data. */
export interface PatternNode {
  readonly path: JsonPath;
  readonly value: Json;
  readonly shapes: Shapes;
  readonly parent: PatternNode | undefined;
  /** The key without its anchor. It is undefined for a list item and for the root. */
  readonly name: string | undefined;
  /** What stands before the anchor's bracket, which is empty for a condition. It is undefined if there is no anchor. */
  readonly anchor: string | undefined;
  /** Whether it is matched against the resource rather than written to it. */
  readonly matched: boolean;
}

export function isCondition(anchor: string | undefined): boolean {
  return anchor === '' || anchor === '<';
}

function splitKey(key: string): Pick<PatternNode, 'anchor'> & { name: string } {
  const parsed = parseAnchor(key);
  return { name: parsed?.key ?? key, anchor: parsed?.modifier };
}

/** Whether a key names no one field. `$` starts a directive of a merge, such as `$patch`. */
export function isOpenKey(name: string): boolean {
  return isComputed(name) || hasWildcard(name) || name.startsWith('$');
}

/** Parents come before their children. */
export function patternNodes({ use, path, value, shapes }: Fragment): PatternNode[] {
  const nodes: PatternNode[] = [];
  const visit = (node: PatternNode): void => {
    nodes.push(node);
    const child = { parent: node, name: undefined, anchor: undefined, matched: node.matched };
    if (Array.isArray(node.value)) {
      const items = itemsOf(node.shapes);
      node.value.forEach((item, index) => visit({ ...child, path: [...node.path, index], value: item, shapes: items }));
    } else if (isObject(node.value) && node.anchor !== 'X') {
      for (const [key, field] of Object.entries(node.value)) {
        const { name, anchor } = splitKey(key);
        const fieldShapes = isOpenKey(name) ? valuesOf(node.shapes) : fieldOf(node.shapes, name);
        visit({
          ...child,
          path: [...node.path, key],
          value: field,
          shapes: fieldShapes,
          name,
          anchor,
          matched: node.matched || isCondition(anchor),
        });
      }
    }
  };
  if (use !== 'json-patch')
    visit({ path, value, shapes, parent: undefined, name: undefined, anchor: undefined, matched: use === 'pattern' });
  return nodes;
}
