import { describeType, typeOf } from '../../kube/schema-faults.ts';
import type { LintInput } from '../check.ts';
import { checkConstant, checkEnumValue } from '../constants.ts';
import { atKey, type Findings } from '../findings.ts';
import { isOpenKey, patternNodes, type PatternNode } from '../outline/pattern-nodes.ts';
import { isComputed } from '../outline/templates.ts';
import { canBe, describe, itemsOf, union, resolveField } from '../shapes.ts';

/** Checks the fields and values of patterns, merge patches and generated data against the kind's schema. */
export function checkPatternFields({ outline, findings }: LintInput): void {
  for (const node of outline.fragments.flatMap(patternNodes)) checkNode(node, findings);
}

function checkNode(node: PatternNode, findings: Findings): void {
  const { parent, name, anchor, path, shapes } = node;
  if (parent && name !== undefined && !isOpenKey(name) && canBe(parent.shapes, 'object')) {
    const guarded = anchor === '=' || anchor === 'X';
    resolveField(parent.shapes, { name, place: atKey(path), guarded, listFix: '' }, findings);
  }
  if (anchor === 'X' || shapes.length === 0) return;
  checkValue(node, findings);
}

function checkValue({ path, value, shapes, matched }: PatternNode, findings: Findings): void {
  if (value === null || (typeof value === 'string' && isComputed(value))) return;
  const place = { path };
  const type = typeOf(value);
  const mismatch = (): void => {
    const fix = canBe(shapes, 'array') ? 'write it as a list item, after a dash' : `write ${describe(shapes)}`;
    findings.error('wrong-type', place, `the field is ${describe(shapes)}, not ${describeType(type)}`, fix);
  };
  if (typeof value === 'object') return canBe(shapes, type) ? undefined : mismatch();
  if (!matched) return checkConstant(shapes, value, place, findings);

  // `*` asks only that the field be there. Any other scalar is tried on a scalar, or on each item of a list.
  if (value === '*') return;
  const tried = union(shapes, itemsOf(shapes));
  const scalars = tried.filter((schema) => schema.type !== 'array' && schema.type !== 'object');
  if (scalars.length === 0) return mismatch();
  if (typeof value === 'boolean') return checkConstant(scalars, value, place, findings);
  for (const part of String(value).split(/[|&]/)) {
    const text = part.trim().replace(/^!/, '');
    if (/^\w+$/.test(text)) checkEnumValue(scalars, text, place, findings);
  }
}
