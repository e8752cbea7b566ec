import type { Resource } from '../kube/resource.ts';
import type { JsonPath } from '../values/json.ts';

/** A file that a document was rendered from. `text` is there if the file was found and is a Helm template. */
export interface TemplateFile {
  readonly file: string;
  readonly text?: string;
}

/** Where a document was read. Positions are worked out from `text` only when one is asked for. */
export interface DocumentOrigin {
  readonly file: string;
  readonly text: string;
  /** Which document of the file, counting the empty ones, from 0. */
  readonly index: number;
  /** The path to the object within that document, for an item of a List. */
  readonly prefix?: JsonPath;
  /** Positions are reported in this file, since it is the one that people edit. */
  readonly template?: TemplateFile | undefined;
}

/** A policy, an exception, a binding or any other manifest. One from a cluster has no origin. */
export interface Document {
  readonly value: Resource;
  readonly origin?: DocumentOrigin;
}

export interface Diagnostic {
  readonly severity: 'error' | 'warning';
  readonly document: Document;
  /** The field at fault, from the root of the document. */
  readonly path: JsonPath;
  /** Whether the fault is the field's name rather than its value. */
  readonly onKey?: boolean;
  /** The part of a text value at fault, such as a name within an expression. */
  readonly span?: { readonly start: number; readonly end: number };
  readonly message: string;
  readonly fix?: string;
  readonly code?: string;
}

/** The code of an error for which a policy is refused although it can run. One that is already stored runs as written. */
export const REFUSED = 'refused-in-cluster';

export function isError({ severity }: Diagnostic): boolean {
  return severity === 'error';
}
