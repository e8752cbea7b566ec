import type { Resource } from '../kube/resource.ts';
import type { Document } from '../policy/document.ts';
import type { Exception, Policy } from '../runtime/rule.ts';
import type { SourceLocation } from '../runtime/source-location.ts';

/** How documents of some kinds become policies or exceptions. The document has already passed its schema. */
export interface KindCompiler {
  readonly group: string;
  readonly kinds: readonly string[];
  /** The kind of the documents that `compile` is given beside its own: a native policy's bindings. */
  readonly companionKind?: string;
  compile(value: Resource, location: SourceLocation, companions: readonly Document[]): Compiled;
}

export interface Compiled {
  readonly policy?: Policy;
  readonly exception?: Exception;
}
