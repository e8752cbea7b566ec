import { parseApiVersion, type Resource } from '../kube/resource.ts';
import { checkDocument } from '../policy/check.ts';
import type { Diagnostic, Document } from '../policy/document.ts';
import { dropNulls } from '../policy/drop-nulls.ts';
import type { Compiled, KindCompiler } from '../rules/kind-compiler.ts';
import { kindCompilers } from '../rules/kinds.ts';
import { Site, type Settings } from '../runtime/site.ts';
import { messageOf } from '../values/errors.ts';
import { groupBy } from '../values/group-by.ts';
import { formatJson } from '../values/json/text.ts';
import { valueAt } from '../values/json.ts';
import { matchWildcard } from '../values/text/wildcard.ts';
import { PolicySet } from './policy-set.ts';

export interface CompileOptions extends Partial<Settings> {
  /** Exceptions count only from these namespaces, which may hold wildcards. By default, from any. */
  readonly exceptionNamespaces?: readonly string[] | undefined;
  /** A set whose work is reused for each document that is the very same object. */
  readonly previous?: PolicySet | undefined;
}

interface Entry extends Compiled {
  readonly diagnostics: readonly Diagnostic[];
  readonly companions: readonly Document[];
}

const entriesOfSet = new WeakMap<PolicySet, ReadonlyMap<Document, Entry>>();

/** Never throws for a bad document: it is left out, and the set's diagnostics say why. */
export function compile(documents: readonly Document[], options: CompileOptions = {}): PolicySet {
  const settings: Settings = {
    trace: options.trace ?? false,
    defaultRegistry: options.defaultRegistry ?? 'docker.io',
    spellDefaultRegistry: options.spellDefaultRegistry ?? true,
  };
  const reusable = options.previous && sameSettings(options.previous.settings, settings) ? options.previous : undefined;
  const known = reusable && entriesOfSet.get(reusable);
  const entries = new Map<Document, Entry>();
  const bindings = groupBy(documents, ({ value }) => formatJson([value.kind, valueAt(value, ['spec', 'policyName'])]));
  for (const document of documents) {
    const compiler = compilerOf(document.value);
    const key = compiler?.companionKind && formatJson([compiler.companionKind, document.value.metadata?.name]);
    const companions = (key && bindings.get(key)) || [];
    const earlier = known?.get(document);
    const isCurrent = earlier && sameItems(earlier.companions, companions);
    entries.set(document, isCurrent ? earlier : compileDocument(document, compiler, companions, settings));
  }
  const compiled = [...entries.values()];
  const set = new PolicySet({
    policies: compiled.flatMap(({ policy }) => policy ?? []),
    exceptions: compiled
      .flatMap(({ exception }) => exception ?? [])
      .filter(({ document }) => isFrom(document, options.exceptionNamespaces)),
    diagnostics: compiled.flatMap(({ diagnostics }) => diagnostics),
    settings,
  });
  entriesOfSet.set(set, entries);
  return set;
}

function compilerOf(value: Resource): KindCompiler | undefined {
  const { group } = parseApiVersion(String(value.apiVersion));
  return kindCompilers.find((compiler) => compiler.group === group && compiler.kinds.includes(String(value.kind)));
}

function compileDocument(
  document: Document,
  compiler: KindCompiler | undefined,
  companions: readonly Document[],
  settings: Settings,
): Entry {
  const diagnostics = checkDocument(document);
  let compiled: Compiled | undefined;
  if (compiler && !hasError(diagnostics)) {
    const site = new Site({ document, settings, diagnostics });
    const validCompanions = companions.filter((companion) => !hasError(checkDocument(companion)));
    try {
      compiled = compiler.compile(dropNulls(document.value), site, validCompanions);
    } catch (error) {
      site.error(messageOf(error));
    }
  }
  return { ...(hasError(diagnostics) ? {} : compiled), diagnostics, companions };
}

function hasError(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some(({ severity }) => severity === 'error');
}

function isFrom({ value }: Document, namespaces: readonly string[] | undefined): boolean {
  return namespaces?.some((pattern) => matchWildcard(pattern, value.metadata?.namespace ?? '')) ?? true;
}

function sameSettings(left: Settings, right: Settings): boolean {
  return sameItems(Object.values(left), Object.values(right));
}

function sameItems(left: readonly unknown[], right: readonly unknown[]): boolean {
  return left.length === right.length && left.every((item, at) => item === right[at]);
}
