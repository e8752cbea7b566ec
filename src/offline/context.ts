import type { Resource } from '../kube/resource.ts';
import type { Typed } from '../policy/schema/builder.ts';
import type { Ports } from '../runtime/ports.ts';
import { contextFile, userInfoFile, valuesFile, type Values } from './input/file-schemas.ts';
import { namespacesIn } from './input/given-values.ts';
import { Inventory } from './lookups/inventory.ts';
import type { OfflineContext } from './judge.ts';
import { manifestOf, type Manifest } from './input/manifests.ts';
import { offlinePorts, type Mocks } from './lookups/ports.ts';
import type { FileReader } from './input/source.ts';
import { readTypedFile } from './input/typed-file.ts';

/** Everything that stands in for a cluster and a user, in `apply` and in a test. */
export interface OfflineInputs {
  readonly manifests: readonly Manifest[];
  /** The namespace of the manifests that name none. */
  readonly namespace?: string | undefined;
  readonly valuesFile?: string | undefined;
  /** These values override those of the values file. */
  readonly values?: Values | undefined;
  readonly userInfoFile?: string | undefined;
  readonly contextFile?: string | undefined;
  readonly mocks?: Mocks;
  readonly outside?: Partial<Ports> | undefined;
}

export async function loadOfflineContext(
  given: OfflineInputs,
  files: FileReader,
): Promise<Omit<OfflineContext, 'set'> & { warnings: string[] }> {
  const warnings: string[] = [];
  const read = async <T>(path: string | undefined, schema: Typed<T>): Promise<T | undefined> => {
    if (!path) return undefined;
    const documents = (await files.read(path)).flatMap((source) => readTypedFile(source, schema));
    if (documents.length > 1) warnings.push(`only the first document of ${path} is used`);
    return documents[0]?.value;
  };
  const written = await read(given.valuesFile, valuesFile);
  const globalValues = { ...written?.globalValues, ...given.values?.globalValues };
  const values = (written ?? given.values) && { ...written, ...given.values, globalValues };
  const user = await read(given.userInfoFile, userInfoFile);
  const context = (await read(given.contextFile, contextFile))?.spec;
  const described: Resource[] = [...namespacesIn(values ?? {}), ...(context?.resources ?? [])];
  const inventory = new Inventory([...described.map(manifestOf), ...given.manifests], given.namespace);
  const roles = { roles: user?.roles ?? [], clusterRoles: user?.clusterRoles ?? [] };
  const ports = offlinePorts(inventory, { ...given.mocks, images: context?.images, roles }, given.outside);
  return { ports, values, userInfo: user?.userInfo, warnings };
}
