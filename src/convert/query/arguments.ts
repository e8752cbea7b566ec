// A JMESPath function gives an error for an argument of the wrong type, and that denies the request. CEL may convert
// such a value, or swallow its error, so the conversion tests the type wherever no schema settles it.
import type { Parameter } from '../../jmespath/functions/definition.ts';
import { and, FALSE, not, or, TRUE } from '../cel/logic.ts';
import { hasType } from '../cel/text.ts';
import { call, type Cel } from '../cel/tree.ts';
import type { Environment } from '../rule/environment.ts';
import { every, itemsOf } from '../value/sequence.ts';
import { typeOf, type TranslatedValue } from '../value/value.ts';

const CEL_TYPES: Readonly<Record<string, readonly string[]>> = {
  string: ['string'],
  number: ['int', 'double'],
  array: ['list'],
  object: ['map'],
};

/** Notes that the classic rule gives an error if the argument is there and `holds` is false. */
export function requireOf(argument: TranslatedValue, holds: Cel, env: Environment): void {
  // CEL would not fail on this by itself. A plain read might be taken to fail anyway, so the need is given as a call.
  env.needs?.push({ get: call('type', argument.get), present: or(not(argument.present), holds), isArgument: true });
}

/** Whether a value is of a type that the parameter takes, such as `string|array[number]`. */
export function fits(value: TranslatedValue, parameter: Parameter): Cel {
  return or(
    ...parameter.split('|').map((written) => {
      const [type = '', items] = written.split(/[[\]]/);
      const isOfType = hasJsonType(value, type);
      return items && isOfType !== FALSE
        ? and(
            isOfType,
            every(itemsOf(value), (item) => hasJsonType(item, items)),
          )
        : isOfType;
    }),
  );
}

function hasJsonType(value: TranslatedValue, type: string): Cel {
  const known = typeOf(value);
  // The API server sends a quantity as a text.
  if (type === 'any' || type === (known === 'quantity' ? 'string' : known)) return TRUE;
  const isOpen = known === 'unknown' || (known === 'scalar' && (type === 'string' || type === 'number'));
  return isOpen ? or(...(CEL_TYPES[type] ?? []).map((name) => hasType(value.get, name))) : FALSE;
}
