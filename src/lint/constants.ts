import { describeType, typeOf } from '../kube/schema-faults.ts';
import type { Json } from '../values/json.ts';
import { nearestName } from '../values/text/nearest.ts';
import type { Findings, FindingPlace } from './findings.ts';
import { abridge, canBe, describe, type Shapes } from './shapes.ts';

/** Reports a constant that the field it is compared with, or written to, can never hold. */
export function checkConstant(shapes: Shapes, value: Json, place: FindingPlace, findings: Findings | undefined): void {
  // Policies compare any field with an empty value to ask whether it is set.
  if (value === null || value === '' || typeof value === 'object') return;
  const type = typeOf(value);
  if (!canBe(shapes, type) && !(type === 'number' && canBe(shapes, 'integer'))) {
    const fix = canBe(shapes, 'string') ? 'put the value in quotes' : `write ${describe(shapes)}`;
    findings?.error('wrong-type', place, `the field is ${describe(shapes)}, never ${describeType(type)}`, fix);
  } else if (typeof value === 'string') checkEnumValue(shapes, value, place, findings);
}

/** Reports a text that is not among the values that the field's schema lists. */
export function checkEnumValue(
  shapes: Shapes,
  text: string,
  place: FindingPlace,
  findings: Findings | undefined,
): void {
  if (text === '' || shapes.length === 0 || !shapes.every((schema) => schema.enum?.includes(text) === false)) return;
  const values = [...new Set(shapes.flatMap((schema) => schema.enum ?? []))].map(String);
  const nearest = nearestName(text, values);
  const fix = nearest ? `did you mean "${nearest}"?` : `use one of ${abridge(values)}`;
  findings?.add(nearest ? 'error' : 'warning', 'unknown-value', place, `the field never holds "${text}"`, fix);
}
