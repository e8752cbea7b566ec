import { compile } from '../engine/compile.ts';
import { kindOf } from '../kube/resource.ts';
import { isError, REFUSED, type Document } from '../policy/document.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import { findKindDefinition } from '../policy/kinds.ts';
import { groupBy } from '../values/group-by.ts';
import { matchWildcard } from '../values/text/wildcard.ts';
import { nameOf, type Hazard, type Inspection } from './inspection.ts';
import { liveExceptionNamespaces } from './values/carry.ts';

const isException = ({ value }: Document): boolean => findKindDefinition(kindOf(value))?.role === 'exception';

/** The policies and exceptions that Thyra finds invalid. */
export function checkLoading({ set }: Inspection): Hazard[] {
  return [...groupBy(set.diagnostics.filter(isError), ({ document }) => document)].map(([document, errors]) => {
    const effect = errors.every(({ code }) => code === REFUSED)
      ? 'runs as it is stored, but would be refused the next time that it is applied'
      : 'will not load';
    return {
      check: isException(document) ? 'exceptions' : 'load',
      subject: nameOf(document.value),
      problem: `It ${effect}: ${errors.map(summarizeDiagnostic).join('; ')}`,
      remedy: errors.find(({ fix }) => fix)?.fix ?? 'Mend it until `thyra lint` passes, or delete it.',
    };
  });
}

/** The valid exceptions that count under Kyverno and would not under Thyra. */
export function checkExceptions({ documents, kyverno, values, set, ports }: Inspection): Hazard[] {
  // With nothing to say where Kyverno counts exceptions, it may be anywhere.
  const before = liveExceptionNamespaces(kyverno) ?? (values.exceptionNamespaces as string[] | undefined) ?? ['*'];
  const counted = new Set(set.exceptions.map(({ document }) => document));
  return compile(documents.filter(isException)).exceptions.flatMap(({ document, expiresAt = Infinity }): Hazard[] => {
    const namespace = document.value.metadata?.namespace ?? '';
    if (!before.some((pattern) => matchWildcard(pattern, namespace))) return [];
    const about = { check: 'exceptions', subject: nameOf(document.value) } as const;
    if (!counted.has(document)) {
      const remedy = `Add ${namespace} to the value exceptionNamespaces, or move the exception.`;
      return [
        {
          ...about,
          problem: `It will stop counting, because Thyra would not read exceptions in ${namespace}.`,
          remedy,
        },
      ];
    }
    if (expiresAt >= ports.now()) return [];
    const remedy = 'Remove its label cleanup.kyverno.io/ttl, or delete it.';
    return [{ ...about, problem: 'It will stop counting, because its ttl has run out.', remedy }];
  });
}
