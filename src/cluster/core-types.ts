/** The built-in types that several parts read or write without asking discovery. */
export const CONFIG_MAPS = { group: '', version: 'v1', resource: 'configmaps' };
export const SECRETS = { group: '', version: 'v1', resource: 'secrets' };
export const CUSTOM_DEFINITIONS = {
  group: 'apiextensions.k8s.io',
  version: 'v1',
  resource: 'customresourcedefinitions',
};
export const NAMESPACES = { group: '', version: 'v1', resource: 'namespaces' };
