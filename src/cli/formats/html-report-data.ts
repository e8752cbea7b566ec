// What `apply` and `report` put into the HTML page. The page's script, in report-page/, reads the same types.
import type { Status } from '../../runtime/outcome.ts';

/** A field that made a rule fail, with its values as text. */
export interface PageField {
  readonly path: string;
  readonly found: string;
  readonly wanted: string;
  /** `file:line`, for a resource that came from a file. */
  readonly place?: string | undefined;
}

export interface PageRow {
  readonly status: Status;
  /** Whether the baseline holds this problem. */
  readonly known?: boolean | undefined;
  readonly policy: string;
  readonly rule?: string | undefined;
  readonly severity?: string | undefined;
  readonly cluster?: string | undefined;
  readonly namespace?: string | undefined;
  /** `Kind/name`. */
  readonly resource: string;
  /** Stands under the resource: its `file:line`, or what was rolled up into it. */
  readonly detail?: string | undefined;
  readonly message?: string | undefined;
  readonly fields?: readonly PageField[] | undefined;
}

/** A table beside the results, such as a cluster's exceptions. */
export interface Section {
  readonly title: string;
  readonly headings: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

export interface PageSummary {
  /** RFC 3339. */
  readonly createdAt: string;
  readonly inputs: readonly (readonly [label: string, value: string])[];
  /** A cluster's report counts workloads, each of which may be several resources. */
  readonly unit: 'resource' | 'workload';
  /** How many of those were looked at, and how many of them have a result. */
  readonly resources: number;
  readonly checkedResources: number;
  /** Results that the page counts and has no row for. */
  readonly unlistedResults?: number;
  readonly warnings?: readonly string[];
  readonly sections?: readonly Section[];
}
