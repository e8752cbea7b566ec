// Finds what a repository holds: policies, exceptions, CRDs, kustomizations and test suites.
import { lstatSync } from 'node:fs';
import { dirname, relative, sep } from 'node:path';
import { isClassicException, isConvertible } from '../../convert/convert.ts';
import { isDataFile } from '../../io/files/read.ts';
import { crdResources, isCrd } from '../../kube/crd.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { describeError, InputError } from '../../offline/input/input-error.ts';
import { findManifests } from '../../offline/input/manifests.ts';
import type { Document } from '../../policy/document.ts';
import { isMeantAsPolicy } from '../../policy/intent.ts';
import { findKindDefinition } from '../../policy/kinds.ts';
import { type Kustomization, readKustomizations } from './kustomize/read.ts';
import { say } from './report.ts';
import { type PolicyRepository, shown } from './repository.ts';
import { findSuites, type FoundSuite } from './suites/find.ts';

export interface Contents {
  /** The classic policies, and documents that were plainly meant to be one. */
  readonly policies: readonly Document[];
  /** The classic exceptions that are deployed. Those that only a test uses are in its suite. */
  readonly exceptions: readonly Document[];
  /** The policies and exceptions that are in a CEL kind already. */
  readonly current: readonly Document[];
  readonly crds: readonly Resource[];
  readonly kustomizations: readonly Kustomization[];
  readonly suites: readonly FoundSuite[];
  /** The files that spell a classic kind and could not be read, such as the templates of a chart. */
  readonly unreadable: readonly string[];
  /** The file of each document above. */
  readonly fileOf: ReadonlyMap<Document, string>;
}

const WORTH_READING = /kyverno\.io|admissionregistration|CustomResourceDefinition|Policy/i;
const CLASSIC_KIND = /^\s*"?kind"?: *["']?(?:ClusterPolicy|Policy|(?:Cluster)?CleanupPolicy)\b/m;

export async function readContents(repository: PolicyRepository): Promise<Contents> {
  const kustomizations = await readKustomizations(repository);
  const fileOf = new Map<Document, string>();
  const byFile = new Map<string, Document[]>();
  const unreadable: string[] = [];
  const patches = new Set(kustomizations.flatMap(({ patches: all }) => all.flatMap(({ file }) => file ?? [])));
  const documentsIn = async (file: string): Promise<Document[]> => {
    const known = byFile.get(file);
    if (known) return known;
    let documents: Document[] = [];
    let text = '';
    try {
      // A link is copied as it is, and what it leads to is converted where it lies.
      const isNamed = repository.named.has(file);
      if (!isNamed && (!isDataFile(file) || patches.has(file) || !lstatSync(file).isFile())) return [];
      const source = repository.source(file);
      text = source.text;
      const { manifests } = findManifests(isNamed || WORTH_READING.test(text) ? [source] : []);
      documents = manifests
        .filter((type) => isNamed || WORTH_READING.test(type.apiVersion + type.kind))
        .map((each) => each.read());
    } catch (error) {
      if (!(error instanceof InputError) || repository.named.has(file)) throw error;
      if (CLASSIC_KIND.test(text) && text.includes('kyverno.io/') && !isHidden(file, repository)) {
        say(await describeError(error));
        say(`${shown(file)}: not converted, and copied as it is`);
        unreadable.push(file);
      }
    }
    for (const document of documents) fileOf.set(document, file);
    byFile.set(file, documents);
    return documents;
  };

  const given = [...repository.files].sort();
  const all: Document[] = [];
  for (const file of given) all.push(...(await documentsIn(file)));
  const suites = await findSuites(repository, documentsIn);
  const deployed = new Set(kustomizations.flatMap(({ resources }) => resources));
  const tested = new Set(suites.flatMap(({ policies }) => policies));
  const subjects = new Set(suites.flatMap(({ resourceFiles }) => resourceFiles));
  // A hidden folder holds the fixtures of tests, and so does a file of the resources that a suite judges.
  const isDeployed = (document: Document): boolean => {
    const file = fileOf.get(document) ?? '';
    return repository.named.has(file) || deployed.has(file) || (!isHidden(file, repository) && !subjects.has(file));
  };
  const crds = all.map(({ value }) => value).filter((value) => isCrd(value) && crdResources(value).length > 0);
  return {
    policies: all.filter(
      (each) => (isDeployed(each) || tested.has(each)) && (isConvertible(each.value) || isMisspelt(each.value)),
    ),
    exceptions: all.filter((each) => isDeployed(each) && isClassicException(each.value)),
    current: all.filter(
      (each) =>
        isDeployed(each) &&
        /^(?:policies\.kyverno|admissionregistration\.k8s)\.io\//.test(each.value.apiVersion ?? '') &&
        isMeantAsPolicy(each.value),
    ),
    crds: [...new Map(crds.map((crd) => [crd.metadata?.name, crd])).values()],
    kustomizations,
    suites,
    unreadable,
    fileOf,
  };
}

function isHidden(file: string, { root }: PolicyRepository): boolean {
  return relative(root, dirname(file))
    .split(sep)
    .some((name) => name.startsWith('.'));
}

/** Such a document is reported as not converted, rather than passed over. */
function isMisspelt(value: Resource): boolean {
  return isMeantAsPolicy(value) && !findKindDefinition(kindOf(value));
}
