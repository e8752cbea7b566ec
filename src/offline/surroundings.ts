import type { Resource } from '../kube/resource.ts';
import type { Typed } from '../policy/schema/builder.ts';
import type { Ports } from '../runtime/ports.ts';
import { contextFile, userInfoFile, valuesFile, type Values } from './file-schemas.ts';
import { namespacesIn } from './given-values.ts';
import { Inventory } from './inventory.ts';
import type { Court } from './judge.ts';
import { manifestOf, type Manifest } from './manifests.ts';
import { offlinePorts, type Mocks } from './ports.ts';
import type { FileReader } from './source.ts';
import { readTypedFile } from './typed-file.ts';

/** All that stands in for a cluster and a user, in `apply` as in a test. */
export interface Surroundings {
  readonly manifests: readonly Manifest[];
  readonly valuesFile?: string | undefined;
  /** These come before those of the file. */
  readonly values?: Values | undefined;
  readonly userInfoFile?: string | undefined;
  readonly contextFile?: string | undefined;
  readonly mocks?: Mocks;
  readonly outside?: Partial<Ports> | undefined;
}

export async function loadSurroundings(
  given: Surroundings,
  files: FileReader,
): Promise<Omit<Court, 'set'> & { warnings: string[] }> {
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
  const inventory = new Inventory([...described.map(manifestOf), ...given.manifests]);
  const roles = { roles: user?.roles ?? [], clusterRoles: user?.clusterRoles ?? [] };
  const ports = offlinePorts(inventory, { ...given.mocks, images: context?.images, roles }, given.outside);
  return { ports, values, userInfo: user?.userInfo, warnings };
}
