import type { GroupVersionResource } from '../kube/resource.ts';
import type { LabelRequirement, LabelSelector } from '../kube/selector.ts';

/** Some resources of one type. Spread a discovery row into it. With no namespace, it spans them all. */
export interface Collection extends GroupVersionResource {
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  /** Has the server send only `metadata`. */
  readonly metadataOnly?: boolean | undefined;
}

export interface Address extends GroupVersionResource {
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
  readonly subresource?: string | undefined;
}

export type QueryParameters = Readonly<Record<string, string | number | boolean | undefined>>;

export function formatPath(address: Address, query: QueryParameters = {}): string {
  const { group, version, resource, namespace, name, subresource } = address;
  const segments = [
    ...(group ? ['apis', group, version] : ['api', version]),
    ...(namespace ? ['namespaces', namespace] : []),
    resource,
    ...(name === undefined ? [] : [name]),
    ...(subresource ? [subresource] : []),
  ];
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)])).toString();
  return `/${segments.map(encodeSegment).join('/')}${search && `?${search}`}`;
}

// The server decodes a path before it routes it, so escaping alone would not keep a name within its segment.
export function isPathSegment(name: string): boolean {
  return !['', '.', '..'].includes(name) && !/[/%]/.test(name);
}

function encodeSegment(segment: string): string {
  if (!isPathSegment(segment)) throw new Error(`"${segment}" cannot be the name of a resource or namespace`);
  return encodeURIComponent(segment);
}

export function formatSelector(selector: LabelSelector | undefined): string {
  return [
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${word(key)}=${word(value)}`),
    ...(selector?.matchExpressions ?? []).map(formatRequirement),
  ].join(',');
}

function formatRequirement({ key, operator, values = [] }: LabelRequirement): string {
  if (operator === 'Exists') return word(key);
  if (operator === 'DoesNotExist') return `!${word(key)}`;
  if (operator !== 'In' && operator !== 'NotIn')
    throw new Error(`"${operator}" is not a valid label selector operator`);
  return `${word(key)} ${operator.toLowerCase()} (${values.map(word).join(',')})`;
}

function word(text: string): string {
  if (!/^[\w./-]*$/.test(text)) throw new Error(`"${text}" cannot be the key or value of a label`);
  return text;
}
