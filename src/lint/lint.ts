// Lint finds the mistakes in a policy that still let it load. Each rule is first reduced to an outline (`outline/`), the
// same for both languages, and each file in `checks/` then looks at that outline for one kind of mistake.
import { compile } from '../engine/compile.ts';
import { Discovery } from '../kube/discovery.ts';
import { kindOf, type Resource } from '../kube/resource.ts';
import { checkDocument, noRules } from '../policy/check.ts';
import { type Diagnostic, type Document, isError } from '../policy/document.ts';
import { dropNulls } from '../policy/drop-nulls.ts';
import { isMeantAsPolicy } from '../policy/intent.ts';
import { findKindDefinition } from '../policy/kinds.ts';
import type { ClassicException, ClassicPolicy, CleanupPolicy } from '../policy/types.ts';
import { Catalog, type CatalogOptions } from './catalog.ts';
import type { LintCheck, OutlinedRule } from './check.ts';
import { checkAnchors } from './checks/anchors.ts';
import { checkConflicts } from './checks/conflicts.ts';
import { checkExceptionNames } from './checks/exception-names.ts';
import { checkExpressionFields } from './checks/expression-fields.ts';
import { checkForgottenAnchors } from './checks/forgotten-anchors.ts';
import { checkIdempotence } from './checks/idempotence.ts';
import { checkJsonPatchFields } from './checks/json-patch-fields.ts';
import { checkKinds } from './checks/kinds.ts';
import { checkListPatterns } from './checks/list-patterns.ts';
import { checkLockout } from './checks/lockout.ts';
import { checkNeverMatches } from './checks/never-matches.ts';
import { checkPatternFields } from './checks/pattern-fields.ts';
import { atKey, Findings, LINT_CODES } from './findings.ts';
import { outlineCelDocument } from './outline/cel.ts';
import { outlineClassicException, outlineClassicPolicy, outlineCleanupPolicy } from './outline/classic.ts';
import type { Outline } from './outline/outline.ts';
import { isTooLarge, TOO_LARGE } from './size.ts';

const CHECKS: readonly LintCheck[] = [
  checkKinds,
  checkPatternFields,
  checkJsonPatchFields,
  checkExpressionFields,
  checkAnchors,
  checkForgottenAnchors,
  checkListPatterns,
  checkNeverMatches,
  checkIdempotence,
  checkConflicts,
  checkLockout,
];

const IGNORE_ANNOTATION = 'thyra.io/lint-ignore';

export interface LintOptions extends CatalogOptions {
  /** Policies that are already in force. They are not checked, but a mutation may conflict with theirs. */
  readonly installed?: readonly Document[] | undefined;
}

/** Whether lint has anything to say of it. A misspelt kind or group of a policy counts. */
export function isLintable(value: Resource): boolean {
  if (typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') return false;
  return isMeantAsPolicy(value) || findKindDefinition(kindOf(value))?.role === 'context';
}

/** Reports what `compile` finds in the policies, and the mistakes that it lets pass. CRDs give schemas. */
export function lint(documents: readonly Document[], options: LintOptions = {}): Diagnostic[] {
  const policies = documents.filter(({ value }) => isLintable(value));
  const discovery = new Discovery(catalogOf(documents, options).rows);
  const set = compile(policies, { discovery });
  const loading = set.diagnostics.map((found) =>
    LINT_CODES.some((code) => code === found.code) ? found : { ...found, code: 'invalid-policy' },
  );
  const asWhole = policies.flatMap((document) => {
    const findings = new Findings(document);
    checkExceptionNames(document, set.policies, findings);
    const isValid = !set.diagnostics.some((found) => found.document === document && found.severity === 'error');
    if (isValid && set.policies.some((policy) => policy.document === document && policy.rules.length === 0)) {
      findings.diagnostics.push({ ...noRules(document), code: 'never-matches', onKey: true });
    }
    return notIgnored(document, findings);
  });
  return [...loading, ...findMistakes(documents, options), ...asWhole];
}

function catalogOf(documents: readonly Document[], options: CatalogOptions): Catalog {
  const resources = documents.map(({ value }) => value);
  return new Catalog(resources, options);
}

function notIgnored({ value }: Document, { diagnostics }: Findings): Diagnostic[] {
  const listed = value.metadata?.annotations?.[IGNORE_ANNOTATION];
  const ignored = typeof listed === 'string' ? listed.split(/[\s,]+/) : [];
  return diagnostics.filter(({ code = '' }) => !ignored.includes(code));
}

/** Reports only the mistakes that `compile` lets pass, rule by rule. */
export function findMistakes(documents: readonly Document[], options: LintOptions = {}): Diagnostic[] {
  const catalog = catalogOf(documents, options);
  const rulesOf = (document: Document): OutlinedRule[] =>
    outlinesOf(document, catalog).map((outline) => ({ document, outline }));
  const mutates = ({ outline }: OutlinedRule): boolean => outline.effect === 'mutate';
  let earlier: OutlinedRule[] | undefined;
  return documents.flatMap((document) => {
    const findings = new Findings(document);
    if (isLintable(document.value) && isTooLarge(document.value)) {
      findings.warn('too-large', atKey(['spec']), TOO_LARGE, 'split the policy');
    }
    for (const rule of rulesOf(document)) {
      if (mutates(rule)) earlier ??= (options.installed ?? []).flatMap(rulesOf).filter(mutates);
      for (const check of CHECKS) check({ ...rule, catalog, findings, earlier: earlier ?? [] });
      if (mutates(rule)) earlier?.push(rule);
    }
    return notIgnored(document, findings);
  });
}

function outlinesOf(document: Document, catalog: Catalog): Outline[] {
  if (!isLintable(document.value) || isTooLarge(document.value)) return [];
  if (checkDocument(document).some(isError)) return [];
  const value = dropNulls(document.value);
  const { group, kind } = kindOf(value);
  if (group !== 'kyverno.io') return [outlineCelDocument(catalog, value)];
  if (kind.endsWith('CleanupPolicy')) return [outlineCleanupPolicy(catalog, value as CleanupPolicy)];
  if (kind === 'PolicyException') return [outlineClassicException(catalog, value as ClassicException)];
  return kind.endsWith('Policy') ? outlineClassicPolicy(catalog, value as ClassicPolicy) : [];
}
