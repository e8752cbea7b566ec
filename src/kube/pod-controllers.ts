const TEMPLATE = ['spec', 'template'];

/** A Pod's lists of containers, in the order in which they start. */
export const CONTAINER_LISTS = ['initContainers', 'containers', 'ephemeralContainers'];

/** The built-in kinds that make Pods, each with its API version and the path to its Pod template. */
export const POD_CONTROLLERS: ReadonlyMap<string, { apiVersion: string; template: readonly string[] }> = new Map([
  ['CronJob', { apiVersion: 'batch/v1', template: ['spec', 'jobTemplate', ...TEMPLATE] }],
  ['DaemonSet', { apiVersion: 'apps/v1', template: TEMPLATE }],
  ['Deployment', { apiVersion: 'apps/v1', template: TEMPLATE }],
  ['Job', { apiVersion: 'batch/v1', template: TEMPLATE }],
  ['ReplicaSet', { apiVersion: 'apps/v1', template: TEMPLATE }],
  ['ReplicationController', { apiVersion: 'v1', template: TEMPLATE }],
  ['StatefulSet', { apiVersion: 'apps/v1', template: TEMPLATE }],
]);

/** Where a kind keeps the metadata and spec of a Pod. For a Pod itself, that is the root. */
export function podTemplatePath(kind: string): readonly string[] | undefined {
  return kind === 'Pod' ? [] : POD_CONTROLLERS.get(kind)?.template;
}
