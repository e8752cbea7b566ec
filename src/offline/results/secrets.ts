import type { Resource } from '../../kube/resource.ts';
import type { Json, JsonPath } from '../../values/json.ts';

/** What a report may show of a field. Of a Secret that is only its type and labels: an annotation can hold its data. */
export function shownValue(resource: Resource | undefined, path: JsonPath, value: Json | undefined): Json | undefined {
  if (resource?.kind !== 'Secret' || value === undefined) return value;
  return path[0] === 'type' || (path[0] === 'metadata' && path[1] === 'labels') ? value : '(hidden)';
}
