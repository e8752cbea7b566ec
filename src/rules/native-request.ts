import type { Resource } from '../kube/resource.ts';
import type { Policy } from '../runtime/rule.ts';

/** With the value "true", this annotation asks for a native form even where Kyverno would generate none. */
export const NATIVE_ANNOTATION = 'thyra.io/generate-native';

/** How a policy asks to be enforced by a native admission policy. `isSwitchedOn` is Kyverno's field for that. */
export function nativeRequest({ metadata }: Resource, isSwitchedOn: boolean): Policy['asksForNative'] {
  if (metadata?.annotations?.[NATIVE_ANNOTATION] === 'true') return 'annotation';
  return isSwitchedOn ? 'switch' : undefined;
}
