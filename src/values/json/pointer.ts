import type { JsonPath } from '../json.ts';

/** RFC 6901. */
export function formatPointer(path: JsonPath): string {
  return path.map((step) => `/${escapePointerStep(String(step))}`).join('');
}

export function escapePointerStep(step: string): string {
  return step.replaceAll('~', '~0').replaceAll('/', '~1');
}

export function parsePointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
