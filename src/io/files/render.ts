// A Helm chart or a kustomization is not a folder of manifests. The user's own program renders it.
import { execFile } from 'node:child_process';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from '../../offline/input/input-error.ts';
import { parseDocument, type Source } from '../../offline/input/source.ts';
import { isObject, objectsAt, type JsonObject } from '../../values/json.ts';
import { splitYamlDocuments } from '../../values/yaml.ts';
import { isFile, MAX_FILE_BYTES, readSource } from './read.ts';
import { withTemplates } from './templates.ts';

const MAX_RENDER_MS = 120_000;
/** Kustomizations may include each other in a loop, which is left for kustomize to report. */
const MAX_PLAIN_DEPTH = 8;
const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export interface RenderOptions {
  /** Values files for every chart. */
  readonly helmValues?: readonly string[] | undefined;
  readonly namespace?: string | undefined;
}

/** A chart or a kustomization, by its own file. */
interface Package {
  readonly file: string;
  readonly folder: string;
  readonly content: JsonObject;
}

/** One file to read as it is, or one package to render. */
export type FileInput = { readonly file: string; readonly render?: () => Promise<Source> };

/**
 * Says what to do with the files found beneath `root`. A file that belongs to a package is left to it, and so is a base
 * that some overlay builds on, since only the overlay is deployed.
 */
export function planInputs(root: string, beneath: readonly string[], options: RenderOptions): FileInput[] {
  const own = beneath.find((file) => isKustomization(file) && resolve(dirname(file)) === resolve(root));
  const files = own && !isFile(join(root, 'Chart.yaml')) ? [own] : beneath;
  if (files.length === 1 && files[0]?.endsWith('.tgz')) return files.map((file) => chartInput(file, file, options));
  const chartFolders = files.filter(isChartFile).map(dirname);
  const packages = files
    .filter((file) => isChartFile(file) || isKustomization(file))
    .filter(
      (file) =>
        !chartFolders.some((folder) => isWithin(file, folder) && !(isChartFile(file) && dirname(file) === folder)),
    )
    .map(readPackage);
  const included = new Set(packages.flatMap(includedBy).map((path) => resolve(path)));
  const byFile = new Map(packages.map((each) => [each.file, each]));
  return files.flatMap((file): FileInput[] => {
    const found = byFile.get(file);
    if (!found) return packages.some(({ folder }) => isWithin(file, folder)) ? [] : [{ file }];
    const { folder, content } = found;
    if (included.has(resolve(folder)) || content['kind'] === 'Component' || content['type'] === 'library') return [];
    if (isChartFile(file)) return [chartInput(file, folder, options, String(content['name']))];
    return plainFiles(found)?.map((each) => ({ file: each })) ?? [{ file, render: () => kustomize(found) }];
  });
}

function isChartFile(file: string): boolean {
  return basename(file) === 'Chart.yaml';
}

export function isKustomization(file: string): boolean {
  return KUSTOMIZATION_NAMES.includes(basename(file));
}

function isWithin(file: string, folder: string): boolean {
  return resolve(file).startsWith(resolve(folder) + sep);
}

function readPackage(file: string): Package {
  const source = readSource(file);
  const [span] = splitYamlDocuments(source.text);
  const content = span && parseDocument(source, span);
  return { file, folder: dirname(file), content: isObject(content) ? content : {} };
}

function includedBy({ folder, content }: Package): string[] {
  const listed = ['resources', 'bases', 'components'].flatMap((key) => content[key] ?? []);
  const charts = objectsAt(content, 'helmCharts').map(({ name }) => `charts/${String(name)}`);
  return [...listed, ...charts].map((path) => join(folder, String(path)));
}

/**
 * A kustomization that only lists files, or others like itself, changes nothing. Reading those files needs no program
 * and keeps their line numbers. This gives undefined for any other kustomization.
 */
function plainFiles(kustomization: Package, depth = 0): string[] | undefined {
  const { content, folder } = kustomization;
  const onlyLists = Object.keys(content).every((key) => ['apiVersion', 'kind', 'resources'].includes(key));
  if (!onlyLists || depth > MAX_PLAIN_DEPTH) return undefined;
  const files: string[] = [];
  for (const path of includedBy(kustomization)) {
    const inner = KUSTOMIZATION_NAMES.map((name) => join(path, name)).find(isFile);
    const found = inner ? plainFiles(readPackage(inner), depth + 1) : isFile(path) && isWithin(path, folder) && [path];
    if (!found) return undefined;
    files.push(...found);
  }
  return files;
}

function chartInput(
  file: string,
  chart: string,
  { helmValues = [], namespace }: RenderOptions,
  name?: string,
): FileInput {
  // With no namespace given, Helm would take that of the user's kubeconfig, and results would differ by machine.
  const flags = [`--namespace=${namespace ?? 'default'}`, ...helmValues.map((values) => `--values=${values}`)];
  const render = async (): Promise<Source> => {
    const text = await run(file, 'helm', ['template', '--include-crds', ...flags, resolve(chart)]);
    if (text === undefined) throw missing(file, 'a Helm chart', 'helm');
    const place = (template: string): string[] =>
      name === undefined ? [] : [join(chart, template.slice(name.length))];
    return withTemplates({ file: `${chart} (rendered)`, text, renderedBy: 'helm' }, place);
  };
  return { file, render };
}

async function kustomize({ file, folder, content }: Package): Promise<Source> {
  const args = [...(content['helmCharts'] ? ['--enable-helm'] : []), resolve(folder)];
  const text =
    (await run(file, 'kustomize', ['build', ...args])) ?? (await run(file, 'kubectl', ['kustomize', ...args]));
  if (text === undefined) throw missing(file, 'a kustomization', 'kustomize or kubectl');
  return { file: `${folder} (rendered)`, text, renderedBy: 'kustomize', templates: new Map([['', { file }]]) };
}

/** Gives what the program prints, or undefined if it is not installed. */
async function run(file: string, program: string, args: readonly string[]): Promise<string | undefined> {
  try {
    return (await promisify(execFile)(program, args, { maxBuffer: MAX_FILE_BYTES, timeout: MAX_RENDER_MS })).stdout;
  } catch (error) {
    const { code, stderr = '', killed } = error as { code?: string; stderr?: string; killed?: boolean };
    if (code === 'ENOENT') return undefined;
    const cause = killed ? `it took over ${MAX_RENDER_MS / 1000} s` : stderr.trim() || String(code);
    throw new InputError(`${file}: error: ${program} could not render it: ${cause.replaceAll('\n', '\n  | ')}`);
  }
}

function missing(file: string, what: string, program: string): InputError {
  return new InputError(
    `${file}: error: this is ${what}, and ${program} is not on the PATH\n  fix: install it, or render the manifests first and name those`,
  );
}
