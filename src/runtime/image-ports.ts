import type { JsonObject } from '../values/json.ts';

export type RegistryCredentials = { secrets?: string[]; providers?: string[]; allowInsecureRegistry?: boolean };

export type ImageQuery = {
  reference: string;
  credentials?: RegistryCredentials;
  /** Set for a namespaced policy, which may use the Secrets of this namespace and no others. */
  confinedTo?: string;
};

export interface ImagePorts {
  /** The value of an `imageRegistry` context entry: image, resolvedImage, registry, manifest, configData and so on. */
  data(query: ImageQuery): JsonObject | Promise<JsonObject>;
}
