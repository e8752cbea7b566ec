import { type Expression, nodesOf, parseIfValid } from '../../cel/index.ts';
import { dropNulls } from '../../policy/drop-nulls.ts';
import type { ValidatingPolicy } from '../../policy/types.ts';
import { withAutogen } from '../../rules/cel/autogen.ts';
import { constantOf } from '../cel-shapes.ts';
import type { CheckInput } from '../check.ts';

/** Autogen finds the Pod's spec by the text `object.spec`. Spelt otherwise, the check is blind on every controller. */
export function checkAutogen({ document: { value }, outline, findings }: CheckInput): void {
  if (outline.expressions.length === 0 || !/^(?:Namespaced)?ValidatingPolicy$/.test(value.kind ?? '')) return;
  if (withAutogen(dropNulls(value).spec as ValidatingPolicy['spec'], (spec) => spec).length === 1) return;
  for (const { path, text } of outline.expressions) {
    const ast = parseIfValid(text);
    for (const node of ast ? nodesOf(ast) : []) {
      const holder = specHolder(node);
      const written = text.slice(node.start, node.end);
      if (!holder || written.includes(`${holder}.spec`)) continue;
      findings.warn(
        'unknown-field',
        { path, span: { start: node.start, end: node.end } },
        `autogen does not rewrite ${written}, so on a Pod controller it is the controller's own spec`,
        `write ${holder}.spec`,
      );
    }
  }
}

/** `object` or `oldObject`, if the node reads the spec of one. */
function specHolder(node: Expression): string | undefined {
  if (node.kind !== 'select' && node.kind !== 'index') return undefined;
  const field = node.kind === 'select' ? node.field : constantOf(node.key);
  const name = node.operand.kind === 'identifier' ? node.operand.name : undefined;
  return field === 'spec' && (name === 'object' || name === 'oldObject') ? name : undefined;
}
