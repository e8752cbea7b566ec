// Converts a classic policy to the CEL kinds or to native admission policies.
//
//   const { resources, diagnostics } = convertPolicy({ value: clusterPolicy }, { to: 'cel' });
//
// `translate.ts` builds the new policies, and records which fields each rule reads and which values it tells apart.
// `check/` then runs old and new on resources made from that record, and one disagreement stops the conversion.
import { compile } from '../engine/compile.ts';
import type { Resource } from '../kube/resource.ts';
import { type Diagnostic, type Document, isError, REFUSED } from '../policy/document.ts';
import { type KindCatalog, catalogOf } from './catalog.ts';
import { compareRuns, type ComparisonCounts } from './check/compare.ts';
import { isAtLeast, type Requirement, requirementsOf } from './kyverno-versions.ts';
import type { Translation } from './manifest.ts';
import { Refusal } from './refusal.ts';
import type { ConversionTarget } from './rule/environment.ts';
import { translatePolicy } from './translate.ts';

export interface ConvertOptions {
  /** `cel`, the default, gives the policies.kyverno.io kinds, and `native` admission policies with their bindings. */
  readonly to?: ConversionTarget | undefined;
  /** The Kyverno that is to run the output, such as `1.18`. What it lacks is refused. By default Thyra is to run it. */
  readonly kyvernoVersion?: string | undefined;
  /** Classic PolicyExceptions. Those of other policies are ignored. */
  readonly exceptions?: readonly Document[] | undefined;
  /** Resources to run old and new on, besides those derived from the rules. CRDs among them also describe kinds. */
  readonly resources?: readonly Resource[] | undefined;
  /** The default is the built-in kinds and the CRDs in `resources`. */
  readonly catalog?: KindCatalog | undefined;
  /** False leaves out the comparison of old and new. The output is still compiled. */
  readonly check?: boolean | undefined;
}

export interface Conversion {
  /** This is empty if there is an error among the diagnostics. */
  readonly resources: readonly Resource[];
  readonly translations: readonly Translation[];
  /** Errors say what stopped the conversion, and warnings what to know about its result. */
  readonly diagnostics: readonly Diagnostic[];
  /** Whether it stopped at a fault in the policy or an exception, which keeps the original from running too. */
  readonly isSourceInvalid?: boolean | undefined;
  readonly evidence?: ComparisonCounts | undefined;
  /** This lists what the output uses that Kyverno 1.17 lacks. */
  readonly requirements?: readonly Requirement[] | undefined;
}

const CLASSIC_KINDS = ['ClusterPolicy', 'Policy', 'ClusterCleanupPolicy', 'CleanupPolicy'];

export function isConvertible({ apiVersion, kind = '' }: Resource): boolean {
  return Boolean(apiVersion?.startsWith('kyverno.io/')) && CLASSIC_KINDS.includes(kind);
}

export function isClassicException({ apiVersion, kind }: Resource): boolean {
  return Boolean(apiVersion?.startsWith('kyverno.io/')) && kind === 'PolicyException';
}

/** Converts all of a classic policy or none of it. It does not throw for bad input. */
export function convertPolicy(document: Document, options: ConvertOptions = {}): Conversion {
  const { to = 'cel', kyvernoVersion, exceptions = [], resources: samples = [] } = options;
  const { catalog = catalogOf(samples) } = options;
  const notes = new Set<string>();
  const refused = (message: string, place?: Partial<Diagnostic>): Conversion =>
    failed([{ severity: 'error', document, path: [], message, ...place }]);
  if (!isConvertible(document.value))
    return {
      ...refused(`only ${CLASSIC_KINDS.join(', ')} can be converted`, { path: ['kind'] }),
      isSourceInvalid: true,
    };
  const before = compile([document, ...exceptions]);
  // A policy that a cluster would refuse today still runs where it is stored, so it is converted like any other.
  const faults = before.diagnostics.filter((each) => isError(each) && each.code !== REFUSED);
  if (faults.length > 0) return { ...failed(faults), isSourceInvalid: true };
  let translations: Translation[];
  try {
    const note = (text: string): void => void notes.add(text);
    translations = translatePolicy(document.value, { target: to, kyvernoVersion, catalog, exceptions, note });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return refused(`cannot convert ${error.message}`, { document: error.document ?? document, path: error.path ?? [] });
  }
  const resources = [...new Set(translations.flatMap((each) => each.resources))];
  const identities = resources.map(({ kind, metadata }) => `${kind} ${metadata?.namespace ?? ''}/${metadata?.name}`);
  if (new Set(identities).size < identities.length)
    return refused('two rules would give policies of one name', { path: ['spec', 'rules'], fix: 'rename one of them' });
  const requirements = to === 'cel' ? resources.flatMap(requirementsOf) : [];
  const lacking = kyvernoVersion && requirements.find(({ since }) => !isAtLeast(kyvernoVersion, since));
  if (lacking) {
    const needed = lacking.since === 'Thyra' ? 'Thyra' : `Kyverno ${lacking.since}`;
    const message = `cannot convert for Kyverno ${kyvernoVersion}: ${lacking.feature} needs ${needed}`;
    return refused(message, { path: ['spec', 'rules'] });
  }
  const after = compile(resources.map((value) => ({ value })));
  const fault = after.diagnostics.find(
    (each) => isError(each) && (each.code !== REFUSED || !before.diagnostics.some(isError)),
  );
  if (fault) return { ...refused(`the translation is not a valid policy: ${fault.message}`), translations };
  const evidence = options.check === false ? undefined : compareRuns({ before, after, translations, samples });
  if (evidence?.disagreement)
    return { ...refused(evidence.disagreement.message, { path: evidence.disagreement.path }), translations, evidence };
  const diagnostics = [...notes].map((message): Diagnostic => ({
    severity: 'warning',
    document,
    path: ['metadata', 'name'],
    message,
  }));
  return { resources, translations, diagnostics, evidence, requirements };
}

function failed(diagnostics: readonly Diagnostic[]): Conversion {
  return { resources: [], translations: [], diagnostics };
}
