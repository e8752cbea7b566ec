import { matchWildcard } from '../values/text/wildcard.ts';

/** One row of API discovery. For a subresource, `kind` is that of the parent and `bodyKind` that of what is sent. */
export interface ApiResource {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  /** The plural name in paths. */
  readonly resource: string;
  readonly subresource?: string;
  readonly bodyKind?: { readonly group: string; readonly version: string; readonly kind: string };
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
}

/** Names that may hold wildcards. One that is left out matches any, and an empty `subresource` the resource itself. */
export type ResourceNames = Partial<Pick<ApiResource, 'group' | 'version' | 'kind' | 'resource' | 'subresource'>>;

export function selectsRow(names: ResourceNames, row: ResourceNames): boolean {
  return (
    matchWildcard(names.kind ?? '*', row.kind ?? '') &&
    matchWildcard(names.resource ?? '*', row.resource ?? '') &&
    matchWildcard(names.subresource ?? '*', row.subresource ?? '') &&
    matchWildcard(names.group ?? '*', row.group ?? '') &&
    matchWildcard(names.version ?? '*', row.version ?? '')
  );
}

/** Whether a rule of a webhook or an admission policy lists the row. Its only wildcard is a whole `*`. */
export function ruleListsRow(
  { apiGroups, apiVersions, resources }: Partial<Record<'apiGroups' | 'apiVersions' | 'resources', string[]>>,
  { group, version, resource, subresource = '' }: ApiResource,
): boolean {
  const among = (list: readonly string[] = [], name: string): boolean => list.includes('*') || list.includes(name);
  const isPath = ([parent = '', part = '']: string[]): boolean =>
    among([parent], resource) && among([part], subresource);
  return among(apiGroups, group) && among(apiVersions, version) && !!resources?.some((path) => isPath(path.split('/')));
}

/** What an API server serves, at one moment. Rows of a group's preferred version come first. */
export class Discovery {
  readonly resources: readonly ApiResource[];
  readonly #byKind = new Map<string, ApiResource[]>();
  readonly #byPlural = new Map<string, ApiResource[]>();

  constructor(resources: readonly ApiResource[]) {
    this.resources = resources;
    for (const row of resources) {
      if (row.subresource) continue;
      this.#byKind.set(row.kind, [...(this.#byKind.get(row.kind) ?? []), row]);
      this.#byPlural.set(row.resource, [...(this.#byPlural.get(row.resource) ?? []), row]);
    }
  }

  with(more: readonly ApiResource[]): Discovery {
    return more.length === 0 ? this : new Discovery([...this.resources, ...more]);
  }

  /** A group or version that is left out matches any. */
  findKind(wanted: { group?: string; version?: string; kind: string }): ApiResource | undefined {
    return firstIn(this.#byKind.get(wanted.kind), wanted);
  }

  findResource(wanted: { group?: string; version?: string; resource: string }): ApiResource | undefined {
    return firstIn(this.#byPlural.get(wanted.resource), wanted);
  }
}

function firstIn(
  rows: readonly ApiResource[] | undefined,
  { group, version }: { group?: string; version?: string },
): ApiResource | undefined {
  return rows?.find((row) => (group ?? row.group) === row.group && (version ?? row.version) === row.version);
}
