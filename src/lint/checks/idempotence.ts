import { childrenOf, fieldChain, type Node } from '../../jmespath/ast.ts';
import { deepEqual, valueAt } from '../../values/json.ts';
import type { LintInput } from '../check.ts';
import { parseQueryIfValid } from '../jmespath-shapes.ts';
import { narrowingOf, selectsOperation } from '../outline/outline.ts';
import { patternNodes, type PatternNode } from '../outline/pattern-nodes.ts';
import { splitTemplate } from '../outline/templates.ts';
import { insertsItem, operationsOf } from '../outline/writes.ts';

const CODE = 'not-idempotent';
const AGAIN = 'each time that the rule runs, as it does on every update';

/** Reports mutations that would change their own result if they ran again. */
export function checkIdempotence({ document, outline, findings }: LintInput): void {
  const conditions = narrowingOf(outline.classic?.preconditions, valueAt(document.value, ['spec', 'matchConditions']));
  const onUpdate = outline.selections.some((selection) => selectsOperation(selection, 'UPDATE'));
  if (outline.effect !== 'mutate' || conditions !== '' || !onUpdate) return;

  for (const { op, pointer, place } of operationsOf(outline)) {
    if (!insertsItem(pointer) || op === 'replace') continue;
    const action = op === 'remove' ? 'removes' : 'adds';
    findings.warn(
      CODE,
      place,
      `this ${action} another item ${AGAIN}`,
      'add a condition on the list, or match only CREATE',
    );
  }
  for (const nodes of outline.fragments.filter(({ use, looped }) => use === 'merge' && !looped).map(patternNodes)) {
    if (nodes.some(({ matched }) => matched)) continue;
    for (const node of nodes.filter(extendsItself)) {
      findings.warn(
        CODE,
        { path: node.path },
        `this makes the value longer ${AGAIN}`,
        'add a precondition on the value, or match only CREATE',
      );
    }
  }
}

/** Whether the new value is the old one with more text around it. */
function extendsItself(node: PatternNode): boolean {
  if (typeof node.value !== 'string' || node.anchor !== undefined) return false;
  const { queries, blanked } = splitTemplate(node.value);
  // A nested query is an argument of the one around it, which may make anything of it.
  const outer = queries.filter(({ nested }) => !nested);
  if (/^_*$/.test(blanked) && outer.length < 2) return false;
  const own: (string | undefined)[] = [];
  for (let step = node; step.parent; step = step.parent) own.unshift(step.name);
  const readsOwn = (ast: Node | undefined): boolean => {
    if (ast?.type === 'or') return childrenOf(ast).some(readsOwn);
    return ast?.type === 'current' || deepEqual(ast && fieldChain(ast), ['request', 'object', ...own.map(String)]);
  };
  return outer.some(({ text }) => readsOwn(parseQueryIfValid(text)));
}
