import type { ClassicException, CleanupPolicy } from '../../policy/types.ts';
import type { CheckInput } from '../check.ts';
import { atKey, REFUSED } from '../findings.ts';
import { filtersOf } from '../outline/classic.ts';
import { requesterField } from './background.ts';

/** Classic exceptions and cleanup policies. */
export function refuseOtherKinds({ document: { value }, outline, findings }: CheckInput): void {
  if (outline.effect === 'delete') {
    for (const [index, entry] of ((value as CleanupPolicy).spec.context ?? []).entries()) {
      const source = (['configMap', 'imageRegistry'] as const).find((name) => entry[name]);
      if (source)
        findings.error(
          REFUSED,
          atKey(['spec', 'context', index, source]),
          `${source} is not allowed in a cleanup policy`,
          'use apiCall',
        );
    }
  } else if ((value as ClassicException).spec.background !== false) {
    for (const { filter, path } of filtersOf(outline.classic?.match, ['spec', 'match'])) {
      const field = requesterField(filter);
      if (field)
        findings.error(
          REFUSED,
          atKey([...path, field]),
          'Usage of user info is forbidden',
          'set spec.background to false',
        );
    }
  }
}
