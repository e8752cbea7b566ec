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
import { sameItems } from '../values/list-changes.ts';
import { once } from '../values/once.ts';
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
  readonly diagnostics: readonly Diagnostic[];
  readonly companions: readonly Document[];
  readonly unenforced?: string | undefined;
}

/** What `compile` asks of an entry each time. It is kept flat, since a server goes through 20,000 on every edit. */
interface KnownEntry extends Compiled {
  readonly entry: Entry;
  readonly document: Document;
  readonly namespace: string;
  /** Says which bindings belong to it, if it is of a kind that has them. */
  readonly companionKey: string | undefined;
  readonly hasFindings: boolean;
}

/** The work behind a set, which a later set can reuse. */
interface Memory {
  readonly byDocument: WeakMap<Document, KnownEntry>;
  readonly inOrder: readonly KnownEntry[];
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
  const memory = reusable && memories.get(reusable);
  const byDocument = memory?.byDocument ?? new WeakMap<Document, KnownEntry>();
  const bindings = once(() =>
    groupBy(documents.map(withObjectValue), ({ value }) =>
      formatJson([value.kind, valueAt(value, ['spec', 'policyName'])]),
    ),
  );
  const mayHoldExceptions = compileWildcards(options.exceptionNamespaces ?? ['*']);
  const [policies, exceptions, diagnostics] = [[] as Policy[], [] as Exception[], [] as Diagnostic[]];
  const unenforced = new Map<Document, string>();
  const inOrder = documents.map((given, at): KnownEntry => {
    // Most documents are where they were, and finding them there is quicker than a lookup.
    const inPlace = memory?.inOrder[at];
    const known = inPlace && inPlace.document === given ? inPlace : byDocument.get(given);
    if (known && !known.companionKey) return known;
    const document = withObjectValue(given);
    const companionKey = companionKeyOf(document.value);
    const companions = (companionKey && bindings().get(companionKey)) || NO_COMPANIONS;
    if (known && sameItems(known.entry.companions, companions)) return known;
    const entry = compileDocument(document, companions, settings, options);
    const { policy, exception } = entry;
    const namespace = document.value.metadata?.namespace ?? '';
    const hasFindings = entry.diagnostics.length > 0 || !!entry.unenforced;
    const fresh = { policy, exception, entry, document, namespace, companionKey, hasFindings };
    byDocument.set(document, fresh);
    return fresh;
  });
  for (const known of inOrder) {
    if (known.policy) policies.push(known.policy);
    if (known.exception && mayHoldExceptions(known.namespace)) exceptions.push(known.exception);
    if (!known.hasFindings) continue;
    if (known.entry.unenforced) unenforced.set(known.document, known.entry.unenforced);
    for (const diagnostic of known.entry.diagnostics) diagnostics.push(diagnostic);
  }
  const set = new PolicySet({ policies, exceptions, diagnostics, unenforced, settings }, reusable);
  memories.set(set, { byDocument, inOrder });
  return set;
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
  const diagnostics = checkDocument(document);
  const fitsSchema = !diagnostics.some(isError);
  const { value, faults } = fitsSchema ? { value: document.value, faults: [] } : withoutSchemaFaults(document);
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
    compiled = compilerOf(value)?.compile(dropNulls(value), location, bindings) ?? {};
  } catch (error) {
    location.error(messageOf(error));
  }
  const errors = [
    ...faults,
    ...location.compilation.diagnostics.filter((found) => isError(found) && found.code !== REFUSED),
    ...bindings.flatMap((each) => each.faults),
  ];
  if (!errors[0]) return { ...compiled, diagnostics, companions };
  const policy = compiled.policy && withBrokenRules(compiled.policy, errors);
  const isGuarded = compiled.policy && policy && keepsMatches(compiled.policy, policy, errors);
  const role = findKindDefinition(kindOf(value))?.role ?? 'policy';
  const unenforced = !isGuarded && role === 'policy' ? summarizeDiagnostic(errors[0]) : undefined;
  return { policy, diagnostics, companions, unenforced };
}

function sameSettings(left: CompileSettings, right: CompileSettings): boolean {
  return sameItems(Object.values(left), Object.values(right));
}
