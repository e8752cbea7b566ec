import { isObject, type Json } from '../../values/json.ts';
import type { LintInput } from '../check.ts';
import { checkConstant } from '../constants.ts';
import type { Findings, FindingPlace } from '../findings.ts';
import { HOLE } from '../jmespath-shapes.ts';
import { classicOperations } from '../outline/json-patches.ts';
import { resolvePointer } from '../pointers.ts';
import { canBe, describe, itemsOf, resolveField, type Shapes } from '../shapes.ts';

/** Checks the paths and values of `patchesJson6902` against the kind's schema. */
export function checkJsonPatchFields({ outline, findings }: LintInput): void {
  for (const fragment of outline.fragments.filter(({ use }) => use === 'json-patch')) {
    for (const { pointer, value, offset, place } of classicOperations(fragment)) {
      const shapes = resolvePointer(fragment.shapes, pointer, fragment, offset, findings);
      if (value !== undefined) checkValue(shapes, value, place, findings);
    }
  }
}

function checkValue(shapes: Shapes, value: Json, place: FindingPlace, findings: Findings): void {
  if (value === null || (typeof value === 'string' && value.includes(HOLE))) return;
  if (typeof value !== 'object') return checkConstant(shapes, value, place, findings);
  if (!canBe(shapes, Array.isArray(value) ? 'array' : 'object')) {
    const fix = canBe(shapes, 'array') ? 'end the path with /- to add one item' : `write ${describe(shapes)}`;
    findings.error('wrong-type', place, `the value must be ${describe(shapes)}`, fix);
  } else if (isObject(value)) {
    for (const [name, field] of Object.entries(value).filter(([key]) => !key.includes(HOLE))) {
      checkValue(resolveField(shapes, { name, place, guarded: false, listFix: '' }, findings), field, place, findings);
    }
  } else for (const item of value) checkValue(itemsOf(shapes), item, place, findings);
}
