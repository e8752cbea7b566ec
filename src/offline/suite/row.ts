import type { JsonPath } from '../../values/json.ts';

export interface TestVerdict {
  readonly passed: boolean;
  /** `Ok`, `Excluded` for an expectation that no result answered, or a few words on a failure. */
  readonly reason: string;
  readonly message: string;
}

export interface TestRow extends TestVerdict {
  readonly policy: string;
  readonly rule: string;
  readonly resource: string;
  /** Where in the test file the expectation is written. */
  readonly path: JsonPath;
}

export const EXCLUDED = 'Excluded';

/** The verdict on an expectation that no result answered. It fails, since it could not have caught anything. */
export function excluded(message: string): TestVerdict {
  return { passed: false, reason: EXCLUDED, message };
}
