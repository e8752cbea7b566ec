/** What a path of the API server addresses. A path with no `name` is that of a list. */
export interface ResourcePath {
  /** This is empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly namespace: string | undefined;
  readonly resource: string;
  readonly name: string | undefined;
}

const PATH = /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?\/?$/;

/**
 * Splits a path such as `/apis/apps/v1/namespaces/shop/deployments/web`, which must have no query. It neither decodes
 * nor checks the steps. It gives undefined for a path that is no resource or list, such as `/version`.
 */
export function parseResourcePath(path: string): ResourcePath | undefined {
  const [, group = '', version, namespace, resource, name] = PATH.exec(path) ?? [];
  return version && resource ? { group, version, namespace, resource, name } : undefined;
}
