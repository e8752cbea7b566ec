import { isObject, type Json } from '../../values/json.ts';
import type { Candidate, Objections } from '../framework/host.ts';

/** Kyverno's warning about the two condition operators that do not say whether they mean any or all. */
export function checkDeprecations({ policy }: Candidate): Objections {
  const operators = new Set(policy.language === 'classic' ? vagueOperators(policy.document.value.spec) : []);
  return {
    warnings: Array.from(
      operators,
      (name) => `Operator ${name} has been deprecated and will be removed soon. Use Any${name} or All${name} instead.`,
    ),
  };
}

function vagueOperators(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(vagueOperators);
  if (!isObject(value)) return [];
  // A label selector has these operators too, but with `values`.
  const isVague = (value.operator === 'In' || value.operator === 'NotIn') && 'key' in value && 'value' in value;
  return isVague ? [String(value.operator)] : Object.values(value).flatMap(vagueOperators);
}
