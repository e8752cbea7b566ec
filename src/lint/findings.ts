import { REFUSED, type Diagnostic, type Document } from '../policy/document.ts';
import type { JsonPath } from '../values/json.ts';

/** An error with one of these keeps the policy from loading. */
export const LOADING_CODES = ['schema', 'invalid-policy', REFUSED] as const;

/** Each has an entry in docs/lint.md. */
export const LINT_CODES = [
  ...LOADING_CODES,
  'unknown-kind',
  'missing-schema',
  'unknown-field',
  'unknown-value',
  'wrong-type',
  'undefined-variable',
  'misplaced-anchor',
  'never-matches',
  'forgotten-anchor',
  'list-pattern',
  'unknown-policy',
  'not-idempotent',
  'conflicting-mutation',
  'cluster-lockout',
  'too-large',
] as const;

export type LintCode = (typeof LINT_CODES)[number];

export type FindingPlace = Pick<Diagnostic, 'path' | 'onKey' | 'span'>;

/** The findings on one document. */
export class Findings {
  readonly diagnostics: Diagnostic[] = [];
  readonly #document: Document;
  readonly #seen = new Set<string>();

  constructor(document: Document) {
    this.#document = document;
  }

  error(code: LintCode, place: FindingPlace, message: string, fix: string): void {
    this.add('error', code, place, message, fix);
  }

  warn(code: LintCode, place: FindingPlace, message: string, fix: string): void {
    this.add('warning', code, place, message, fix);
  }

  add(severity: Diagnostic['severity'], code: LintCode, place: FindingPlace, message: string, fix: string): void {
    // An expression often names a field twice, first to test for it and then to read it, so equal findings are merged.
    // So are those of two checks on the same span.
    const identity = JSON.stringify([place.path, message]);
    const spot = place.span ? JSON.stringify([place.path, place.span]) : identity;
    if (this.#seen.has(identity) || this.#seen.has(spot)) return;
    this.#seen.add(identity).add(spot);
    this.diagnostics.push({ severity, code, document: this.#document, ...place, message, fix });
  }
}

export function atKey(path: JsonPath): FindingPlace {
  return { path, onKey: true };
}
