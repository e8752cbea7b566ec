import type { Condition, Conditions } from '../../policy/types.ts';
import { once } from '../../values/once.ts';
import { probed, within } from '../logic/place.ts';
import type { Cases, Place, Shape } from '../logic/types.ts';
import { bind, bindAll, boolean, isConstant, known } from '../logic/value.ts';
import { applyOperator } from './operators.ts';
import { type SymbolicContext, renderValue } from './variables.ts';

/** Gives true, false or an error. Each list stops at the condition that decides it, and both lists are always tried. */
export function conditionsHold(conditions: Conditions | undefined, context: SymbolicContext, place: Place): Cases {
  const until = (decisive: boolean, list: readonly Condition[], at: Place): Cases =>
    list.reduce<Cases>((before, condition, index) => {
      const next = once(() => conditionHolds(condition, context, within(at, index)));
      return bind(before, (held) => (isConstant(held, decisive) ? known(decisive) : next()));
    }, known(!decisive));
  if (Array.isArray(conditions)) return until(false, conditions, place);
  const any = conditions?.any ? until(true, conditions.any, within(place, 'any')) : known(true);
  return bindAll([any, until(false, conditions?.all ?? [], within(place, 'all'))], (both) =>
    known(both.every((held) => isConstant(held, true))),
  );
}

function conditionHolds(
  { key = null, operator = '', value = null }: Condition,
  context: SymbolicContext,
  place: Place,
): Cases {
  const sides = [renderValue(value, context, within(place, 'value')), renderValue(key, context, within(place, 'key'))];
  const held = bindAll(sides, ([right, left]) =>
    boolean(applyOperator(operator, left as Shape, right as Shape, place)),
  );
  return probed(held, place, context.probe);
}
