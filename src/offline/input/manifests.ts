// This folder turns the text of files into manifests, values and payloads. It touches no disk, so a browser can use it.
// Input that cannot be used is an InputError, which names the file and line.
import type { Resource } from '../../kube/resource.ts';
import type { Document, DocumentOrigin } from '../../policy/document.ts';
import { isObject, type Json, type JsonPath } from '../../values/json.ts';
import type { Span } from '../../values/text-error.ts';
import { splitYamlDocuments } from '../../values/yaml.ts';
import { InputError, throwAll } from './input-error.ts';
import { HELM_SOURCE, parseDocument, type Source } from './source.ts';

/** These are files for tools, which look like manifests and never reach a cluster. */
const TOOL_FILE = /^(?:cli\.kyverno\.io|chainsaw\.kyverno\.io|kustomize\.config\.k8s\.io)\//;

// The kind is read with a regular expression, so that a document is parsed only when it is needed.
const HEADER = /^(?:["'](?:apiVersion|kind)\b|(apiVersion|kind)\b(?:: +([\w./-]+) *\r?$)?)/gm;

/** A manifest whose type is known and that is parsed each time it is asked for. */
export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  read(): Document;
}

export interface ManifestList {
  readonly manifests: Manifest[];
  /** How many documents were skipped because they are not manifests. */
  readonly skipped: number;
}

/** The items of a List count as manifests. This, and a manifest's `read`, throw an InputError that names every bad file. */
export function findManifests(sources: readonly Source[]): ManifestList {
  const reportingEveryFile = <T>(attempt: () => T): T => {
    try {
      return attempt();
    } catch (error) {
      if (error instanceof InputError) throwAll(sources.flatMap(errorsIn));
      throw error;
    }
  };
  const found = reportingEveryFile(() => sources.map((source) => manifestsIn(source, reportingEveryFile)));
  return {
    manifests: found.flatMap(({ manifests }) => manifests),
    skipped: found.reduce((sum, { skipped }) => sum + skipped, 0),
  };
}

function errorsIn(source: Source): InputError[] {
  try {
    for (const manifest of manifestsIn(source, (read) => read()).manifests) manifest.read();
    return [];
  } catch (error) {
    if (error instanceof InputError) return [error];
    throw error;
  }
}

/** A manifest with a plain header is parsed only when it is read. `later` wraps that parse. */
function manifestsIn(source: Source, later: (read: () => Document) => Document): ManifestList {
  const { file, text, templates, fault } = source;
  if (fault) throw new InputError(fault);
  const manifests: Manifest[] = [];
  let skipped = 0;
  const add = (value: Json, origin: DocumentOrigin, known?: Pick<Manifest, 'apiVersion' | 'kind'>): void => {
    if (value === null) return;
    const resource: Resource = isObject(value) ? { ...known, ...value } : {};
    const { apiVersion, kind, items } = resource;
    if (TOOL_FILE.test(String(apiVersion)) || (source.inFolder && !looksLikeManifest(resource))) {
      skipped++;
    } else if (typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || kind === 'List')) {
      // An API server leaves the type out of the items of a typed list.
      const type = kind === 'List' ? undefined : { apiVersion: String(apiVersion), kind: kind.slice(0, -4) };
      for (const [at, item] of [items ?? []].flat().entries()) {
        add(item, { ...origin, prefix: [...(origin.prefix ?? []), 'items', at] }, type);
      }
    } else {
      const document = checked({ value: resource, origin });
      manifests.push({ apiVersion: String(apiVersion), kind: String(kind), read: () => document });
    }
  };
  for (const [index, span] of splitYamlDocuments(text).entries()) {
    const template = templates?.get(HELM_SOURCE.exec(text.slice(span.start, span.end))?.[1] ?? '');
    const origin = template ? { file, text, index, template } : { file, text, index };
    const header = plainHeader(text, span);
    const read = (): Document => checked({ value: parseDocument(source, span) as Resource, origin }, header);
    if (header) manifests.push({ apiVersion: header.apiVersion, kind: header.kind, read: () => later(read) });
    else add(parseDocument(source, span), origin);
  }
  return { manifests, skipped };
}

export function readManifests(sources: readonly Source[]): Document[] {
  return findManifests(sources).manifests.map((manifest) => manifest.read());
}

export function manifestOf(value: Resource): Manifest {
  return { apiVersion: String(value.apiVersion), kind: String(value.kind), read: () => ({ value }) };
}

function plainHeader(text: string, { start, end }: Span): Pick<Manifest, 'apiVersion' | 'kind'> | undefined {
  const source = text.slice(start, end);
  HEADER.lastIndex = 0;
  const first = HEADER.exec(source);
  const second = first && HEADER.exec(source);
  if (!second || first[1] === second[1] || HEADER.test(source)) return undefined;
  const [apiVersion, kind] = first[1] === 'kind' ? [second[2], first[2]] : [first[2], second[2]];
  return apiVersion && kind && !kind.endsWith('List') && !TOOL_FILE.test(apiVersion) ? { apiVersion, kind } : undefined;
}

// Two of these fields are enough, so that a manifest that lacks the third is an error and is not skipped.
function looksLikeManifest(value: Resource): boolean {
  return [value.apiVersion, value.kind, value.metadata].filter((field) => field !== undefined).length >= 2;
}

function checked(document: Document, header?: Pick<Manifest, 'apiVersion' | 'kind'>): Document {
  const fault = (path: JsonPath, message: string): never => {
    throw new InputError([{ severity: 'error', document, path, message }]);
  };
  const { value } = document;
  for (const field of ['apiVersion', 'kind'] as const) {
    if (!isObject(value) || typeof value[field] !== 'string' || !value[field]) {
      fault([field], `this is not a Kubernetes manifest: it has no ${field}`);
    }
    if (header && value[field] !== header[field]) fault([field], `${field} must be given once, on one line`);
  }
  const metadata = value.metadata ?? {};
  if (!isObject(metadata as Json)) fault(['metadata'], 'metadata must be a map');
  for (const field of ['name', 'namespace']) {
    if (typeof (metadata[field] ?? '') !== 'string') fault(['metadata', field], `${field} must be a string: quote it`);
  }
  for (const field of ['labels', 'annotations']) {
    if (!isObject(metadata[field] ?? {})) fault(['metadata', field], `${field} must be a map`);
  }
  return document;
}
