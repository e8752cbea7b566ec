import type { LabelSelector } from '../../kube/selector.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { all, and, FALSE } from '../logic/formula.ts';
import { some } from '../logic/lists.ts';
import { entriesOf, fieldAt } from '../logic/maps.ts';
import { isOneOf, matchesAnyGlob } from '../logic/text.ts';
import type { Cases, Formula, Shape } from '../logic/types.ts';
import { boolean, holds, is, isPresent, typeOf } from '../logic/value.ts';

function textHolds(value: Cases, test: (text: Shape) => Formula): Formula {
  return holds(value, (shape) => (typeOf(shape) === 'string' ? test(shape) : FALSE));
}

/** Whether some label or annotation matches both the key and the value, which may hold wildcards. */
export function hasEntry(labels: Cases, key: string, value: string): Formula {
  const fits = (found: Cases): Formula => textHolds(found, (text) => matchesAnyGlob(text, [value]));
  if (!hasWildcard(key)) return fits(fieldAt(labels, key));
  return holds(labels, (map) =>
    some(
      entriesOf(map, (name, found) => boolean(and(matchesAnyGlob(name, [key]), fits(found)))),
      (fit) => is(fit, true),
    ),
  );
}

export function isSelected(selector: LabelSelector | undefined, labels: Cases): Formula {
  const requirements = (selector?.matchExpressions ?? []).map(({ key, operator, values = [] }) => {
    const label = fieldAt(labels, key);
    const positive = operator.endsWith('In') ? textHolds(label, (text) => isOneOf(text, values)) : isPresent(label);
    return operator === 'In' || operator === 'Exists' ? positive : -positive;
  });
  return all([
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => hasEntry(labels, key, String(value))),
    ...requirements,
  ]);
}
