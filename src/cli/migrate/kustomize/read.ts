// Reads kustomizations: what each includes, and the patches that it applies.
import { basename, dirname, resolve } from 'node:path';
import { describeError, InputError, parsing } from '../../../offline/input/input-error.ts';
import { isObject, type Json, type JsonObject } from '../../../values/json.ts';
import { parseYaml, parseYamlDocuments } from '../../../values/yaml.ts';
import { say } from '../report.ts';
import { type PolicyRepository, shown } from '../repository.ts';

/** These are in the order in which kustomize applies them. */
const PATCH_FIELDS = ['patchesStrategicMerge', 'patches', 'patchesJson6902'] as const;

export interface PatchEntry {
  readonly field: (typeof PATCH_FIELDS)[number];
  readonly index: number;
  readonly target: JsonObject | undefined;
  /** Where the patch is kept, unless it is inline. */
  readonly file: string | undefined;
  readonly text: string;
  /** Each is a list of JSON Patch operations, or a strategic merge patch. */
  readonly bodies: readonly Json[];
}

export interface Kustomization {
  readonly file: string;
  readonly value: JsonObject;
  /** The absolute paths of files and folders. A URL gives a path that leads nowhere. */
  readonly resources: readonly string[];
  readonly components: readonly string[];
  readonly patches: readonly PatchEntry[];
}

export async function readKustomizations(repository: PolicyRepository): Promise<Kustomization[]> {
  const found: Kustomization[] = [];
  for (const file of repository.files) {
    if (!/^(?:kustomization\.ya?ml|Kustomization)$/.test(basename(file))) continue;
    try {
      found.push(readKustomization(file, repository));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      say(`warning: ${shown(file)} is copied as it is: ${await describeError(error)}`);
    }
  }
  return found;
}

function readKustomization(file: string, repository: PolicyRepository): Kustomization {
  const source = repository.source(file);
  const parsed = parsing(source, () => parseYaml(source.text));
  const value = isObject(parsed) ? parsed : {};
  const listed = (field: string): Json[] => [value[field] ?? []].flat();
  const pathsIn = (field: string): string[] => listed(field).map((path) => resolve(dirname(file), String(path)));
  const patches = PATCH_FIELDS.flatMap((field) =>
    listed(field).map((entry, index): PatchEntry => {
      const isInline = typeof entry === 'string' && /[\n{]/.test(entry);
      const { path, patch, target }: JsonObject = isObject(entry) ? entry : { [isInline ? 'patch' : 'path']: entry };
      const own = path ? resolve(dirname(file), String(path)) : undefined;
      const body = own
        ? repository.source(own)
        : { file: `${source.file} (${field}[${index}])`, text: String(patch ?? '') };
      const bodies = parsing(body, () => parseYamlDocuments(body.text)).filter((each) => each !== null);
      return { field, index, target: isObject(target) ? target : undefined, file: own, text: body.text, bodies };
    }),
  );
  const resources = [...pathsIn('resources'), ...pathsIn('bases')];
  return { file, value, resources, components: pathsIn('components'), patches };
}
