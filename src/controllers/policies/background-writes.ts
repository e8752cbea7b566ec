import type { Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import { valueAt } from '../../values/json.ts';

/** The rules that may mutate a background controller's own write: a MutatingPolicy does only if it asks to. */
export function forBackgroundWrite(only: Request['only']): Request['only'] {
  return (policy, rule) => {
    const skips = valueAt((policy as Policy).document.value, ['spec', 'evaluation', 'skipBackgroundRequests']) ?? true;
    return !(skips && policy.kind.endsWith('MutatingPolicy')) && (only?.(policy, rule) ?? true);
  };
}
