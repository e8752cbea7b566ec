import type { Resource } from '../kube/resource.ts';
import type { Json } from '../values/json.ts';

// Some checks compare each part of a policy with the others, and the webhook runs them on what tenants write.
const MAX_LINTED_VALUES = 4000;
const MAX_LINTED_CHARACTERS = 128 * 1024;

export const TOO_LARGE = `the policy is past the limit of ${MAX_LINTED_VALUES} values or ${MAX_LINTED_CHARACTERS} characters, so it is only checked to load`;

export function isTooLarge({ spec }: Resource): boolean {
  let values = 0;
  let characters = 0;
  const exceeds = (value: Json | undefined, key: string): boolean => {
    characters += key.length + (typeof value === 'string' ? value.length : 0);
    if (++values > MAX_LINTED_VALUES || characters > MAX_LINTED_CHARACTERS) return true;
    return (
      typeof value === 'object' && value !== null && Object.entries(value).some(([name, child]) => exceeds(child, name))
    );
  };
  return exceeds(spec, '');
}
