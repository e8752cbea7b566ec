import type { CheckInput } from '../check.ts';
import { REFUSED } from '../findings.ts';
import { refuseInBackground } from '../refusals/background.ts';
import { refuseOtherKinds } from '../refusals/other-kinds.ts';
import type { Refusal } from '../refusals/refusal.ts';
import { refuseScope } from '../refusals/scope.ts';
import { refuseSettings } from '../refusals/settings.ts';
import { refuseUndefinedVariables } from '../refusals/variables.ts';

const REFUSALS: readonly Refusal[] = [refuseInBackground, refuseSettings, refuseScope, refuseUndefinedVariables];

/** What runs from a file, and is refused when it is applied to a cluster. */
export function checkRefusals(input: CheckInput): void {
  const { outline, catalog, findings } = input;
  if (!outline.source) return outline.classic && refuseOtherKinds(input);
  for (const refusal of REFUSALS) {
    refusal({
      ...outline.source,
      outline,
      catalog,
      refuse: (path, message, fix, span) => findings.error(REFUSED, { path, span }, message, fix),
    });
  }
}
