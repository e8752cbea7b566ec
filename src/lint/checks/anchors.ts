import { formatJson } from '../../values/json/text.ts';
import type { LintInput } from '../check.ts';
import { atKey, type Findings } from '../findings.ts';
import type { Fragment } from '../outline/outline.ts';
import { isCondition, patternNodes, type PatternNode } from '../outline/pattern-nodes.ts';
import { isComputed } from '../outline/templates.ts';

const CODE = 'misplaced-anchor';

export function checkAnchors({ outline, findings }: LintInput): void {
  for (const fragment of outline.fragments) {
    const nodes = patternNodes(fragment);
    for (const node of nodes) checkAnchor(node, fragment.use, findings);
    const condition = nodes.find(({ anchor }) => isCondition(anchor));
    if (condition && fragment.use !== 'data' && nodes.every((node) => !isLeaf(node) || isWithinCondition(node))) {
      const [cause, fix] =
        fragment.use === 'pattern'
          ? [
              'this pattern is only conditions, so it passes or is skipped and never fails',
              'remove the brackets, or add the fields to require beside it',
            ]
          : ['this patch is only conditions, so it changes nothing', 'add the fields to set beside it'];
      findings.error(CODE, atKey(condition.path), cause, fix);
    }
  }
}

function isLeaf({ value, anchor }: PatternNode): boolean {
  return anchor === 'X' || typeof value !== 'object' || value === null || Object.keys(value).length === 0;
}

/** In a merge, `+(key)` writes even beneath a condition. */
function isWithinCondition(node: PatternNode | undefined): boolean {
  return node !== undefined && node.anchor !== '+' && (isCondition(node.anchor) || isWithinCondition(node.parent));
}

function checkAnchor(
  { anchor, name, path, value, parent }: PatternNode,
  use: Fragment['use'],
  findings: Findings,
): void {
  if (name === undefined) return;
  const place = atKey(path);
  const written = `${anchor}(${name})`;
  if (anchor === undefined) {
    if (use !== 'data' && /[()]/.test(name) && !isComputed(name)) {
      findings.error(
        CODE,
        place,
        `"${name}" is not an anchor, so it is read as a key`,
        'the anchors are (k), <(k), =(k), X(k), ^(k) and +(k)',
      );
    }
  } else if (use === 'data') {
    findings.error(CODE, place, `${written} is written to the generated resource as it stands`, `write ${name}`);
  } else if (anchor === '+') {
    if (use === 'pattern')
      findings.error(
        CODE,
        place,
        `${written} adds a field, which a validate pattern cannot do`,
        `write =(${name}) to check it only if it is there`,
      );
  } else if (use === 'merge' && !parent?.matched && !isCondition(anchor)) {
    findings.error(
      CODE,
      place,
      `${written} is for validate patterns, and a mutation writes it as it stands`,
      `write (${name}) for a condition, or +(${name}) to add the field if it is absent`,
    );
  } else if (anchor === '^' && !Array.isArray(value)) {
    findings.error(
      CODE,
      place,
      `${written} asks that some item match, and this is not a list`,
      'put a dash before the pattern, or remove the anchor',
    );
  } else if (anchor === 'X' && !/^"?(?:null|[*?]*)"?$/.test(formatJson(value))) {
    findings.warn(
      CODE,
      place,
      `${written} forbids the field whatever its value, so the value here is ignored`,
      `write "null", or forbid one value with =(${name}): "!value"`,
    );
  }
}
