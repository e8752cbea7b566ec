import type { Diagnostic } from '../policy/document.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import { unlessSkipped } from '../rules/unless-skipped.ts';
import type { Outcome } from '../runtime/outcome.ts';
import type { Policy, Rule, Target } from '../runtime/rule.ts';
import { valueAt, type JsonPath } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { meter } from '../values/meter.ts';
import { hasWildcard } from '../values/text/wildcard.ts';

const MATCH_ALTERNATIVE = /^spec\/(?:rules\/\d+\/match\/.*\/\d+$|match\w+\/resourceRules\/)/;

/**
 * Makes each rule that has a fault an error for whatever it matches, so that its action and the failure policy decide.
 * The other rules run as written. A fault that lies in no rule, such as a misspelt field of the spec, breaks them all.
 */
export function withBrokenRules(policy: Policy, faults: readonly Diagnostic[]): Policy {
  meter(2 * policy.rules.length * faults.length);
  const isShared = ({ path }: Diagnostic): boolean => !policy.rules.some((rule) => startsWith(path, rule.path));
  const shared = faults.filter(isShared);
  const rules = policy.rules.map((rule) => {
    const own = [...faults.filter(({ path }) => startsWith(path, rule.path)), ...shared];
    return own.length > 0 ? brokenRule(rule, own, policy) : rule;
  });
  // The API server would refuse a whole webhook configuration for one bad selector or condition.
  const spoilsWebhook = faults.some(({ path }) => /^(?:webhook|matchCon)/.test(String(path[1])));
  return { ...policy, rules, webhook: spoilsWebhook ? {} : policy.webhook };
}

/** Whether `broken`, which `withBrokenRules` made of `compiled`, still matches every request that its author meant. */
export function keepsMatches(compiled: Policy, broken: Policy, faults: readonly Diagnostic[]): boolean {
  const keepsTargets = ({ targets }: Rule, at: number): boolean =>
    broken.payloadMode !== undefined || (targets.length > 0 && targets.length === compiled.rules[at]?.targets.length);
  // What a match lists are alternatives, so it is narrower for each one that was removed.
  const narrowsMatch = ({ code, path }: Diagnostic): boolean =>
    code === 'schema' && MATCH_ALTERNATIVE.test(path.join('/'));
  return broken.rules.length > 0 && broken.rules.every(keepsTargets) && !faults.some(narrowsMatch);
}

function brokenRule(rule: Rule, faults: readonly Diagnostic[], { document }: Policy): Rule {
  const broken = summarizeDiagnostic(faults[0] as Diagnostic);
  const error: Outcome = { status: 'error', message: `the rule is invalid: ${broken}` };
  const liesIn = (...fields: string[]): boolean =>
    faults.some(({ path }) => fields.includes(String(path[rule.path.length])));
  // A match that has lost a field is wider than was meant. To deny every kind for that would lock the cluster.
  const targets = liesIn('match', 'exclude', 'matchConstraints') ? namedTargets(rule.targets) : rule.targets;
  const isUnmatched = targets.length === 0 && rule.targets.length > 0;
  // A rule whose action may lie in what was removed, as with `failureActoin: Enforce`, is enforced.
  const hidesAction = faults.some(({ code, path }) => {
    if (path.some((step) => /(?:failure|validation)Action/i.test(String(step)))) return true;
    const isRemoved = code === 'schema' && path.length !== rule.path.length;
    return isRemoved && /"enforce"/i.test(formatJson(valueAt(document.value, path) ?? null));
  });
  const testsConditionsAsItRuns = !rule.precheck && ['validate', 'mutate', 'verifyImages'].includes(rule.phase);
  return {
    ...rule,
    work: undefined,
    properties: undefined,
    shortcut: undefined,
    appliesExceptions: false,
    broken,
    targets,
    matches: isUnmatched ? () => false : rule.matches,
    precheck(scope) {
      const skip = rule.precheck?.(scope);
      return liesIn('preconditions', 'context') ? undefined : skip;
    },
    run: testsConditionsAsItRuns ? unlessSkipped(rule, error) : () => error,
    actions: hidesAction && rule.phase === 'validate' ? () => ({ deny: true, warn: false }) : rule.actions,
  };
}

function namedTargets(targets: readonly Target[]): readonly Target[] {
  const named = targets.filter(({ kind, resource }) => !hasWildcard(kind) || !hasWildcard(resource));
  // A classic wildcard brings a Pod's ephemeral containers along, as a target of their own.
  return named.length === targets.length
    ? named
    : named.filter(({ subresource }) => subresource !== 'ephemeralcontainers');
}

function startsWith(path: JsonPath, prefix: JsonPath): boolean {
  return prefix.every((step, at) => step === path[at]);
}
