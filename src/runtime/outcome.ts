import type { Resource } from '../kube/resource.ts';
import type { Json, JsonPath } from '../values/json.ts';

export const STATUSES = ['pass', 'fail', 'warn', 'error', 'skip'] as const;

export type Status = (typeof STATUSES)[number];

/** The field that made a rule fail. */
export interface Violation {
  readonly path: JsonPath;
  /** This is undefined where the field is absent. */
  readonly found: Json | undefined;
  readonly wanted: Json;
}

export interface GeneratedResource {
  /** The resource is complete, with Kyverno's labels. */
  readonly resource: Resource;
  /** A clone has its source here. */
  readonly source?: Resource;
}

export interface MutatedTarget {
  readonly before: Resource;
  readonly after: Resource;
  readonly subresource?: string;
  /** The body of a subresource may be of another kind, such as Scale, than the one under which it is written. */
  readonly storedAs?: { readonly apiVersion: string; readonly kind: string };
}

/** What one rule says of one request. */
export interface Outcome {
  readonly status: Status;
  readonly message: string;
  /** Whether its message, like that of an error, may quote anything that the rule read. */
  readonly isFault?: boolean;
  /** The engine sets this if the rule read Secret data or writes a Secret. Its resources must not be shown. */
  readonly sensitive?: boolean;
  /** Stands in for the rule's name in results, where one rule gives several outcomes. */
  readonly name?: string;
  readonly violations?: readonly Violation[];
  /** The `properties` of the report row. */
  readonly properties?: Readonly<Record<string, string>>;
  readonly auditAnnotations?: Readonly<Record<string, string>>;
  /** The reason of a denial's Status, such as Forbidden. */
  readonly reason?: string;
  /** In the phases `mutate` and `verifyImages`, this is the whole resource or payload after the rule. */
  readonly patched?: Resource;
  /** A silent outcome has its patch applied, and gives no result. */
  readonly silent?: boolean;
  /** A skip because the policy's match conditions do not hold. */
  readonly unmatched?: boolean;
  readonly generated?: readonly GeneratedResource[];
  /** The phase `mutateExisting` gives one outcome for each target. */
  readonly target?: MutatedTarget;
  /** In the phase `cleanup`, this says whether the resource is to be deleted. */
  readonly deletes?: boolean;
  /** The exceptions that made this a skip, as `namespace/name`. */
  readonly exceptions?: readonly string[];
}
