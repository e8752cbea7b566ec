// A check in CI must not pass because it checked nothing. These are the refusals that see to that.
import { compile, type CompileOptions } from '../engine/compile.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { Discovery } from '../kube/discovery.ts';
import { kindOf } from '../kube/resource.ts';
import { noRules } from '../policy/check.ts';
import type { Document } from '../policy/document.ts';
import { findKindDefinition } from '../policy/kinds.ts';
import { refuse, refuseErrors } from './input/input-error.ts';
import { misspeltTargets } from './input/misspelt-kinds.ts';

export interface StrictOptions extends CompileOptions {
  /** The kinds that exist, so that a custom kind is not taken for a misspelling. */
  readonly discovery: Discovery;
  /** The namespace of a namespaced policy or exception that names none. */
  readonly namespace?: string | undefined;
  /** For the policies before a change, of which there may be none. */
  readonly mayBeEmpty?: boolean;
}

/**
 * Compiles policies and exceptions for `apply`. Throws an InputError if one is invalid, if a rule misspells a built-in
 * kind, or if there are no rules. Other findings are left in the set's diagnostics.
 */
export function compileOrRefuse(
  documents: readonly Document[],
  { namespace, mayBeEmpty, ...options }: StrictOptions,
): PolicySet {
  const set = compile(namespace ? documents.map((each) => placedIn(namespace, each)) : documents, options);
  // What a cluster stores is in force as it is, so it is not refused.
  const isGiven = ({ document }: { document: Document }): boolean =>
    Boolean(document.origin) || !document.value.metadata?.uid;
  refuseErrors(set.diagnostics.filter(isGiven));
  refuseErrors(
    set.policies
      .filter(isGiven)
      .flatMap((policy) => [
        ...(policy.rules.length === 0 ? [noRules(policy.document)] : []),
        ...misspeltTargets(policy, options.discovery),
      ]),
  );
  if (set.policies.length === 0 && !mayBeEmpty) refuse('there are no policies to apply');
  return set;
}

function placedIn(namespace: string, document: Document): Document {
  const { value } = document;
  if (value.metadata?.namespace || !findKindDefinition(kindOf(value))?.namespaced) return document;
  return { ...document, value: { ...value, metadata: { ...value.metadata, namespace } } };
}
