import { isObject, type Json, type JsonObject } from '../../values/json.ts';

const MAX_MESSAGE_LENGTH = 4096;

export function condition(type: string, holds: boolean, message: string): JsonObject {
  const [status, reason] = holds ? ['True', 'Succeeded'] : ['False', 'Failed'];
  return { type, status, reason, message: message.slice(0, MAX_MESSAGE_LENGTH) };
}

/**
 * Adds the time and the generation to each condition. Its time changes only with its status. `kubectl wait` needs the
 * generation in order to ignore a condition about an older version.
 */
export function mergeConditions(
  stored: Json | undefined,
  wanted: readonly JsonObject[],
  observedGeneration = 0,
): JsonObject[] {
  const earlier = Array.isArray(stored) ? stored.filter(isObject) : [];
  return wanted.map((next) => {
    const same = earlier.find(({ type, status }) => type === next.type && status === next.status);
    return { ...next, observedGeneration, lastTransitionTime: same?.lastTransitionTime ?? timestamp() };
  });
}

export function timestamp(at = Date.now()): string {
  return new Date(at).toISOString().replace(/\.\d+/, '');
}
