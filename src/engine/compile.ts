import type { Discovery } from '../kube/discovery.ts';
import { kindOf, parseApiVersion, type Resource } from '../kube/resource.ts';
import { checkDocument } from '../policy/check.ts';
import { isError, REFUSED, type Diagnostic, type Document } from '../policy/document.ts';
import { dropNulls } from '../policy/drop-nulls.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import { findKindDefinition } from '../policy/kinds.ts';
import { withoutSchemaFaults } from '../policy/repair.ts';
import type { Compiled, KindCompiler } from '../rules/kind-compiler.ts';
import { kindCompilers } from '../rules/kinds.ts';
import type { Exception, Policy } from '../runtime/rule.ts';
import { SourceLocation, type CompileSettings } from '../runtime/source-location.ts';
import { messageOf } from '../values/errors.ts';
import { groupBy } from '../values/group-by.ts';
import { formatJson } from '../values/json/text.ts';
import { isObject, valueAt } from '../values/json.ts';
import { commonEnds, sameItems } from '../values/list-changes.ts';
import { once } from '../values/once.ts';
import { part } from '../values/parts.ts';
import { compileWildcards } from '../values/text/wildcard.ts';
import { keepsMatches, withBrokenRules } from './broken-rules.ts';
import { PolicySet } from './policy-set.ts';

export interface CompileOptions extends Partial<CompileSettings> {
  /** Exceptions count only from these namespaces, which may hold wildcards. By default, from any. */
  readonly exceptionNamespaces?: readonly string[] | undefined;
  /** The kinds that a cluster serves, so that a rule which misuses a custom kind is refused too. */
  readonly discovery?: Discovery | undefined;
  /** The variables that the requests' `values` give, which a rule may read without defining them. */
  readonly givenVariables?: readonly string[] | undefined;
  /** A set whose work is reused for each document that is the very same object. */
  readonly previous?: PolicySet | undefined;
}

interface Entry extends Compiled {
  readonly document: Document;
  readonly diagnostics: readonly Diagnostic[];
  readonly companions: readonly Document[];
  readonly unenforced?: string | undefined;
}

/**
 * The work behind a set, which a later set can reuse. Each list has a place for each document, so that an edit among
 * 20,000 documents splices the lists, and reads none of the other documents.
 */
interface Memory {
  readonly byDocument: WeakMap<Document, Entry>;
  readonly exceptionNamespaces: readonly string[];
  readonly documents: readonly Document[];
  readonly policies: readonly (Policy | undefined)[];
  readonly exceptions: readonly (Exception | undefined)[];
  readonly withFindings: readonly (Entry | undefined)[];
  /** Whether some policy is of a kind that has bindings, and so may change with any other document. */
  readonly hasCompanions: boolean;
}

const NO_COMPANIONS: readonly Document[] = [];
const memories = new WeakMap<PolicySet, Memory>();

/**
 * Never throws for a bad document: the set's diagnostics say what is wrong. The sound rules of such a policy still run,
 * and each of the others is an error for whatever it matches. A bad exception is left out.
 */
export function compile(documents: readonly Document[], options: CompileOptions = {}): PolicySet {
  const settings: CompileSettings = {
    trace: options.trace ?? false,
    defaultRegistry: options.defaultRegistry ?? 'docker.io',
    spellDefaultRegistry: options.spellDefaultRegistry ?? true,
  };
  const reusable = options.previous && sameSettings(options.previous.settings, settings) ? options.previous : undefined;
  const memory = remember(documents, settings, options, reusable && memories.get(reusable));
  const withFindings = present(memory.withFindings);
  const parts = {
    policies: present(memory.policies),
    exceptions: present(memory.exceptions),
    diagnostics: withFindings.flatMap(({ diagnostics }) => diagnostics),
    unenforced: new Map(
      withFindings.flatMap(({ document, unenforced }) => (unenforced ? [[document, unenforced]] : [])),
    ),
    settings,
  };
  // To index thousands of rules takes a slice of its own.
  const set = part(documents, 'index', 'the policy', () => new PolicySet(parts, reusable));
  memories.set(set, memory);
  return set;
}

/** Compiles the documents that `earlier` does not have. */
function remember(
  documents: readonly Document[],
  settings: CompileSettings,
  options: CompileOptions,
  earlier: Memory | undefined,
): Memory {
  const { exceptionNamespaces = ['*'] } = options;
  const byDocument = earlier?.byDocument ?? new WeakMap<Document, Entry>();
  const bindings = once(() =>
    groupBy(documents.map(withObjectValue), ({ value }) =>
      formatJson([value.kind, valueAt(value, ['spec', 'policyName'])]),
    ),
  );
  const canSplice = earlier && !earlier.hasCompanions && sameItems(earlier.exceptionNamespaces, exceptionNamespaces);
  const { head, tail } = commonEnds(canSplice ? earlier.documents : [], documents);
  let hasCompanions = false;
  const entries = documents.slice(head, documents.length - tail).map((given) => {
    const document = withObjectValue(given);
    const companionKey = companionKeyOf(document.value);
    const companions = (companionKey && bindings().get(companionKey)) || NO_COMPANIONS;
    hasCompanions ||= companionKey !== undefined;
    const known = byDocument.get(document);
    if (known && sameItems(known.companions, companions)) return known;
    const entry = part(document, '', 'the policy', () => compileDocument(document, companions, settings, options));
    byDocument.set(document, entry);
    return entry;
  });
  const spliced = <T>(pick: (entry: Entry) => T, old: readonly T[] = []): T[] =>
    old.slice(0, head).concat(entries.map(pick), old.slice(old.length - tail));
  const mayHoldExceptions = compileWildcards(exceptionNamespaces);
  const counts = ({ value }: Document): boolean => mayHoldExceptions(value.metadata?.namespace ?? '');
  return {
    byDocument,
    exceptionNamespaces: [...exceptionNamespaces],
    documents: documents.slice(),
    policies: spliced(({ policy }) => policy, earlier?.policies),
    exceptions: spliced(
      ({ exception, document }) => (exception && counts(document) ? exception : undefined),
      earlier?.exceptions,
    ),
    withFindings: spliced(
      (entry) => (entry.diagnostics[0] || entry.unenforced ? entry : undefined),
      earlier?.withFindings,
    ),
    hasCompanions,
  };
}

function present<T>(items: readonly (T | undefined)[]): T[] {
  return items.filter((item) => item !== undefined);
}

function withObjectValue(document: Document): Document {
  return isObject(document?.value) ? document : { ...document, value: {} };
}

function companionKeyOf(value: Resource): string | undefined {
  const kind = compilerOf(value)?.companionKind;
  return kind && formatJson([kind, value.metadata?.name]);
}

function compilerOf(value: Resource): KindCompiler | undefined {
  const { group } = parseApiVersion(String(value.apiVersion));
  return kindCompilers.find((compiler) => compiler.group === group && compiler.kinds.includes(String(value.kind)));
}

function compileDocument(
  document: Document,
  companions: readonly Document[],
  settings: CompileSettings,
  { discovery, givenVariables }: CompileOptions,
): Entry {
  const diagnostics = [...part(document, 'schema', 'the policy', () => checkDocument(document))];
  const fitsSchema = !diagnostics.some(isError);
  const { value, faults } = fitsSchema
    ? { value: document.value, faults: [] }
    : part(document, 'repair', 'the policy', () => withoutSchemaFaults(document));
  const bindings = companions.map((companion) => ({ ...companion, ...withoutSchemaFaults(companion) }));
  // What the compiler says of a document with fields removed would mislead its author, so it is not reported.
  const location = new SourceLocation({
    document,
    settings,
    discovery,
    givenVariables,
    diagnostics: fitsSchema ? diagnostics : [],
  });
  let compiled: Compiled = {};
  try {
    const pruned = part(document, 'nulls', 'the policy', () => dropNulls(value));
    compiled = compilerOf(value)?.compile(pruned, location, bindings) ?? {};
  } catch (error) {
    location.error(messageOf(error));
  }
  const errors = [
    ...faults,
    ...location.compilation.diagnostics.filter((found) => isError(found) && found.code !== REFUSED),
    ...bindings.flatMap((each) => each.faults),
  ];
  if (!errors[0]) return { policy: compiled.policy, exception: compiled.exception, document, diagnostics, companions };
  const policy = compiled.policy && withBrokenRules(compiled.policy, errors);
  const isGuarded = compiled.policy && policy && keepsMatches(compiled.policy, policy, errors);
  const role = findKindDefinition(kindOf(value))?.role ?? 'policy';
  const unenforced = !isGuarded && role === 'policy' ? summarizeDiagnostic(errors[0]) : undefined;
  return { policy, document, diagnostics, companions, unenforced };
}

function sameSettings(left: CompileSettings, right: CompileSettings): boolean {
  return sameItems(Object.values(left), Object.values(right));
}
