import { strategicMergeKeys } from '../../kube/openapi.ts';
import { isObject } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { LintInput } from '../check.ts';
import { patternNodes, type PatternNode } from '../outline/pattern-nodes.ts';
import { isComputed } from '../outline/templates.ts';
import { fieldOf } from '../shapes.ts';

/** Reports the items of a merge patch that do not say which item of the resource they are for. */
export function checkForgottenAnchors({ outline, findings }: LintInput): void {
  for (const nodes of outline.fragments.filter(({ use }) => use === 'merge').map(patternNodes)) {
    const anchored = new Set<PatternNode>();
    for (const node of nodes.filter(({ anchor }) => anchor !== undefined)) {
      for (let above = node.parent; above; above = above.parent) anchored.add(above);
    }
    const global = nodes.filter(({ anchor }) => anchor === '<');
    for (const node of nodes) {
      const { value, parent, path } = node;
      if (!isObject(value) || !parent || !Array.isArray(parent.value) || node.matched || '$patch' in value) continue;
      const place = { path };
      const list = `"${parent.name}"`;
      const [key] =
        parent.shapes.length > 0 && parent.shapes.every(strategicMergeKeys)
          ? (strategicMergeKeys(parent.shapes[0]) ?? [])
          : [];
      const identity = key && value[key];
      if (anchored.has(node)) {
        if (
          fieldOf(node.shapes, 'name').length > 0 ||
          node.shapes.length === 0 ||
          global.some((inner) => isBeneath(inner, node))
        )
          continue;
        findings.error(
          'misplaced-anchor',
          place,
          `anchors choose list items by name, and those of ${list} have none, so this item changes nothing`,
          'use foreach with patchesJson6902',
        );
      } else if (key && identity === undefined && !isAdded(parent)) {
        findings.error(
          'forgotten-anchor',
          place,
          `this item has no "${key}" to merge by, so the patch can empty ${list}`,
          key === 'name' ? 'add (name): "*" to change every item, or name one' : `add "${key}"`,
        );
      } else if (key && typeof identity === 'string' && hasWildcard(identity) && !isComputed(identity)) {
        findings.error(
          'forgotten-anchor',
          { path: [...path, key] },
          `this adds an item called "${identity}" to ${list}`,
          `write (${key}) to choose the items that match`,
        );
      }
    }
  }
}

function isBeneath(node: PatternNode | undefined, above: PatternNode): boolean {
  return node !== undefined && (node === above || isBeneath(node.parent, above));
}

function isAdded(node: PatternNode | undefined): boolean {
  return node !== undefined && (node.anchor === '+' || isAdded(node.parent));
}
