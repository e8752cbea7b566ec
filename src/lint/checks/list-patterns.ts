import { formatJson } from '../../values/json/text.ts';
import { isObject, type Json } from '../../values/json.ts';
import type { LintInput } from '../check.ts';
import { atKey, type Findings } from '../findings.ts';
import { patternNodes, type PatternNode } from '../outline/pattern-nodes.ts';

/** A pattern on one of these says what its items may be, so a list with no items rightly passes. */
const ALLOW_LISTS = new Set(
  `add accessModes apiGroups resourceNames resources verbs subjects rules paths ports externalIPs
  containers initContainers ephemeralContainers volumes volumeMounts env envFrom sysctls`.split(/\s+/),
);

/** A list pattern is one pattern that every item must fit. People often read it as the items that must be there. */
export function checkListPatterns({ outline, findings }: LintInput): void {
  for (const node of outline.fragments.flatMap(patternNodes)) {
    if (!node.matched || node.name === undefined || node.anchor === '^' || node.anchor === 'X') continue;
    const { value } = node;
    if (Array.isArray(value) && value.length > 1 && !Array.isArray(value[0])) warnOfLaterItems(node, value, findings);
    else if (isMeantToRequireItems(node)) warnOfEmptyList(node, findings);
  }
}

function warnOfLaterItems({ name, path }: PatternNode, items: readonly Json[], findings: Findings): void {
  const texts = items.map(String);
  const joined = texts.join(texts.every((text) => text.startsWith('!')) ? ' & ' : ' | ');
  const fix = items.some(isObject)
    ? `write ^(${name}) to require an item that fits each, or give each item a rule of its own`
    : `write the one item "${joined}" to restrict every item, or deny with AnyNotIn to require each value`;
  const message = `only the first item of a list pattern is used, so the rest of "${name}" is ignored`;
  findings.warn('list-pattern', { path: [...path, 1] }, message, fix);
}

function warnOfEmptyList({ name, path, value }: PatternNode, findings: Findings): void {
  const [first = null] = [value].flat();
  const fix = isObject(first)
    ? `write ^(${name}) to require at least one such item`
    : `use a deny condition with key: [${formatJson(first)}], operator: AnyNotIn and the list as its value`;
  findings.warn('list-pattern', atKey(path), `an empty list satisfies this pattern, so "${name}: []" passes`, fix);
}

function isMeantToRequireItems({ name = '', anchor, value, shapes, parent }: PatternNode): boolean {
  const isList = Array.isArray(value) || (!isObject(value) && shapes.length > 0 && shapes.every(({ items }) => items));
  if (!isList || anchor !== undefined || ALLOW_LISTS.has(name)) return false;
  for (let above = parent; above; above = above.parent) if (above.anchor === '' || above.anchor === '<') return false;
  return demandsValue(value);
}

/** A negation, a choice or a bare `*` restricts values. An anchored key is optional or a condition. */
function demandsValue(pattern: Json): boolean {
  if (Array.isArray(pattern)) return pattern.some(demandsValue);
  if (isObject(pattern))
    return (
      !Object.keys(pattern).some((key) => key.startsWith('(')) &&
      Object.entries(pattern).some(([key, item]) => !key.endsWith(')') && demandsValue(item))
    );
  return pattern !== null && !/^!|^\*?$|\|/.test(String(pattern));
}
