import type { Resource } from '../../kube/resource.ts';
import { withoutControllerLabels } from '../../rules/classic/generate/labels.ts';
import { finderBy } from '../../values/group-by.ts';
import { isObject, type Json } from '../../values/json.ts';
import { differences, formatDifference } from '../results/differences.ts';
import { rowLabel } from '../input/subject.ts';
import type { TestVerdict } from './row.ts';

export const NOT_LISTED = 'Resource error';

const labelled = finderBy(rowLabel);

/** Gives a failure, unless one of the `expected` lists holds an equal resource of the same type and name. */
export function compareResource(
  actual: Resource,
  expected: readonly Resource[][],
  file: string,
): TestVerdict | undefined {
  const namesakes = expected.flatMap((resources) => labelled(resources, rowLabel(actual)));
  if (namesakes.length === 0)
    return { passed: false, reason: NOT_LISTED, message: `${file} does not hold ${rowLabel(actual)}` };
  const got = withoutEmptyValues(withoutControllerLabels(actual));
  const found = namesakes.map((wanted) => differences(withoutEmptyValues(withoutControllerLabels(wanted)), got));
  if (found.some(({ length }) => length === 0)) return undefined;
  const lines = (found[0] ?? []).map((difference) => `  ${formatDifference(difference, 'want', 'got')}`);
  return {
    passed: false,
    reason: 'Resource diff',
    message: [`the resource differs from ${file}:`, ...lines].join('\n'),
  };
}

/** Existing suites rely on null, `{}` and `[]` being the same as nothing. */
function withoutEmptyValues(value: Json): Json | undefined {
  if (Array.isArray(value)) {
    const items = value.map(withoutEmptyValues).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (!isObject(value)) return value ?? undefined;
  const members = Object.entries(value)
    .map(([key, member]) => [key, withoutEmptyValues(member)])
    .filter(([, member]) => member !== undefined);
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}
