import type { Document } from '../policy/document.ts';
import type { Catalog } from './catalog.ts';
import type { Findings } from './findings.ts';
import type { Outline } from './outline/outline.ts';

export interface OutlinedRule {
  readonly document: Document;
  readonly outline: Outline;
}

export interface LintInput extends OutlinedRule {
  readonly catalog: Catalog;
  readonly findings: Findings;
  /** The mutating rules that come before this one. */
  readonly earlier: readonly OutlinedRule[];
}

/** Looks at one rule, and adds what it finds. */
export type LintCheck = (input: LintInput) => void;
