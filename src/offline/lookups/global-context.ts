import { compileJmesPath } from '../../jmespath/compile.ts';
import { formatApiVersion, type Resource } from '../../kube/resource.ts';
import { project, type EntrySpec } from '../../rules/global-context-entry.ts';
import { fetchEntryData } from '../../runtime/entry-call.ts';
import type { Ports } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isObject, type Json, own } from '../../values/json.ts';
import type { GlobalContextMock } from '../input/file-schemas.ts';

/** The data that a test file gives for an entry. */
export function mockedEntry(mock: GlobalContextMock, projection: string | undefined, ports: Ports): Json {
  const given = mock.resources ?? mock.data ?? null;
  const root = mock.fieldPath ? search(mock.fieldPath, given, ports) : given;
  const value = mock.projections?.length
    ? Object.fromEntries(mock.projections.map(({ name, path }) => [name, search(path, root, ports)]))
    : root;
  const found = projection ? (isObject(value) ? own(value, projection) : undefined) : value;
  if (found === undefined)
    throw new EvaluationError(`global context entry ${mock.name} has no projection ${projection}`);
  return found;
}

/** The data of a GlobalContextEntry among the manifests, worked out through the other ports. */
export async function declaredEntry(entry: Resource, projection: string | undefined, ports: Ports): Promise<Json> {
  const spec = (entry.spec ?? {}) as EntrySpec;
  const data = await load(spec, ports);
  return projection ? project(spec, projection, data, ports) : data;
}

/** The data of a GlobalContextEntry that is stored in a cluster, for a command that does not run its controller. */
export async function storedEntry(name: string, projection: string | undefined, ports: Ports): Promise<Json> {
  const entry = await ports.getResource({ apiVersion: 'kyverno.io/v2', kind: 'GlobalContextEntry', name });
  if (!entry) throw new EvaluationError(`there is no GlobalContextEntry ${name}`);
  return declaredEntry(entry, projection, ports);
}

async function load({ kubernetesResource, apiCall }: EntrySpec, ports: Ports): Promise<Json> {
  if (kubernetesResource) {
    const row = ports.discovery().findResource({ group: '', ...kubernetesResource });
    const { namespace } = kubernetesResource;
    return row ? ports.listResources({ apiVersion: formatApiVersion(row), kind: row.kind, namespace }) : [];
  }
  return fetchEntryData(apiCall ?? {}, ports);
}

/** Runs JMESPath that is written in a test file or a GlobalContextEntry. Throws an EvaluationError. */
export function search(expression: string, data: Json, ports: Ports): Json {
  return compileJmesPath(expression).run(data, { now: () => ports.now(), random: () => ports.random() });
}
