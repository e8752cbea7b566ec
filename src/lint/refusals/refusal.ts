import type { ClassicPolicy, ClassicRule } from '../../policy/types.ts';
import type { JsonPath } from '../../values/json.ts';
import type { Catalog } from '../catalog.ts';
import type { Place } from '../findings.ts';
import type { Outline } from '../outline/outline.ts';

export interface RefusalInput {
  readonly policy: ClassicPolicy;
  readonly rule: ClassicRule;
  readonly outline: Outline;
  readonly catalog: Catalog;
  refuse(path: JsonPath, message: string, fix: string, span?: Place['span']): void;
}

/** Looks for one family of faults for which Kyverno's webhook refuses a classic policy. The messages are Kyverno's. */
export type Refusal = (input: RefusalInput) => void;
