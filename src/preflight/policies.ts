import { compile } from '../engine/compile.ts';
import { kindOf, type Resource } from '../kube/resource.ts';
import { isError, REFUSED } from '../policy/document.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import { isException } from '../policy/intent.ts';
import { TTL_LABEL } from '../rules/expiry.ts';
import { groupBy } from '../values/group-by.ts';
import { compileWildcards } from '../values/text/wildcard.ts';
import { nameOf, type Hazard, type Inspection } from './inspection.ts';

/** Finds the policies and exceptions that are invalid for Thyra. */
export function checkLoading({ set }: Inspection): Hazard[] {
  return [...groupBy(set.diagnostics.filter(isError), ({ document }) => document)].map(([document, errors]) => {
    const effect = errors.every(({ code }) => code === REFUSED)
      ? 'runs as it is stored, but would be refused the next time that it is applied'
      : 'will not load';
    return {
      check: isException(document.value) ? 'exceptions' : 'load',
      subject: nameOf(document.value),
      problem: `It ${effect}: ${errors.map(summarizeDiagnostic).join('; ')}`,
      remedy: errors.find(({ fix }) => fix)?.fix ?? 'Mend it until `thyra lint` passes, or delete it.',
    };
  });
}

/** Finds the valid exceptions that count under one engine and would not under the other. */
export function checkExceptions({ documents, kyverno: { flags }, values, set, ports }: Inspection): Hazard[] {
  // With nothing to say where Kyverno counts exceptions, it may be anywhere.
  const isAssumed = compileWildcards((values.exceptionNamespaces as string[] | undefined) ?? ['*']);
  const counted = new Set(set.exceptions.map(({ document }) => document));
  const all = compile(documents.filter(({ value }) => isException(value)));
  return all.exceptions.flatMap(({ document, expiresAt = Infinity }): Hazard[] => {
    const namespace = document.value.metadata?.namespace ?? '';
    const hazard = (problem: string, remedy: string): Hazard[] => [
      { check: 'exceptions', subject: nameOf(document.value), problem, remedy },
    ];
    const hasExpired = expiresAt < ports.now();
    if (!(flags ? kyvernoCounts(flags, document.value) : isAssumed(namespace))) {
      if (!counted.has(document) || hasExpired) return [];
      return hazard(
        'Kyverno ignores it, and it will start to count.',
        'Delete it, or pass it to --accept if what it exempts may be exempt.',
      );
    }
    if (!counted.has(document)) {
      return hazard(
        `It will stop counting, because Thyra would not read exceptions in ${namespace}.`,
        `Add ${namespace} to the value exceptionNamespaces and pass the exception to --accept, or move it.`,
      );
    }
    // Kyverno itself honours spec.expiresAt.
    if (!hasExpired || !document.value.metadata?.labels?.[TTL_LABEL]) return [];
    return hazard(
      'It will stop counting, because its ttl has run out.',
      `Remove its label ${TTL_LABEL}, or delete it.`,
    );
  });
}

/** Kyverno takes one namespace or `*`. With none, it counts no classic exception, and CEL exceptions from anywhere. */
function kyvernoCounts(flags: Readonly<Record<string, string>>, exception: Resource): boolean {
  const { enablePolicyException, exceptionNamespace } = flags;
  if (enablePolicyException !== 'true') return false;
  if (!exceptionNamespace) return kindOf(exception).group !== 'kyverno.io';
  return exceptionNamespace === '*' || exceptionNamespace === exception.metadata?.namespace;
}
