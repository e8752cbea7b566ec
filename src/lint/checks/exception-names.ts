import type { Document } from '../../policy/document.ts';
import { isException } from '../../policy/intent.ts';
import { writtenRuleName } from '../../rules/classic/autogen.ts';
import type { Policy } from '../../runtime/rule.ts';
import { objectsAt, type JsonPath } from '../../values/json.ts';
import { didYouMean, isOneSlip } from '../../values/text/nearest.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import type { Findings } from '../findings.ts';

const CODE = 'unknown-policy';

/** One policy that an exception names. A classic exception gives rules, and a CEL one gives a kind. */
interface Reference {
  readonly path: JsonPath;
  readonly name: string;
  readonly kind?: string;
  readonly rules: readonly { readonly name: string; readonly path: JsonPath }[];
}

/** An exception with a misspelt name exempts nothing. `policies` are those that are linted with it. */
export function checkExceptionNames({ value }: Document, policies: readonly Policy[], findings: Findings): void {
  if (!isException(value)) return;
  const references = referencesIn(value);
  for (const reference of references) {
    const { name, kind, path } = reference;
    // A CEL exception names a namespaced policy without its namespace.
    const nameOf = (policy: Policy): string =>
      policy.namespace && !kind ? `${policy.namespace}/${policy.name}` : policy.name;
    const named = policies.filter((policy) => nameOf(policy) === name);
    const [exact] = named.filter((policy) => (kind ? policy.kind === kind : /^(?:Cluster)?Policy$/.test(policy.kind)));
    if (exact) {
      checkRules(reference, exact, findings);
    } else if (named[0]) {
      const fix = kind
        ? `write kind: ${named[0].kind}, or an exception of kyverno.io/v2 for a classic policy`
        : 'use an exception of policies.kyverno.io';
      findings.error(CODE, { path }, `"${name}" is a ${named[0].kind}, which this does not exempt from`, fix);
    } else {
      const inNamespace = policies.find((policy) => policy.name === name.split('/').at(-1));
      const twin = references.find(
        (other) => other.name.length > name.length && isOneSlip(name, other.name) && !/\d$/.test(other.name),
      );
      const fix = inNamespace
        ? `write ${nameOf(inNamespace)}`
        : didYouMean(name, [...policies.map(nameOf), ...(twin ? [twin.name] : [])]);
      if (fix) findings.error(CODE, { path }, `there is no policy "${name}"`, fix);
      else if (policies.length > 0)
        findings.warn(
          CODE,
          { path },
          `the policy "${name}" is not among the inputs`,
          'lint it together with this exception',
        );
    }
  }
}

function checkRules({ rules }: Reference, policy: Policy, findings: Findings): void {
  const known = [...new Set(policy.rules.map(({ name }) => name))];
  for (const { name, path } of rules) {
    // Listing the autogen name of a rule that has no such variant is a common and harmless habit.
    const spellings = [name, writtenRuleName(name)];
    if (known.some((rule) => spellings.some((pattern) => matchWildcard(pattern, rule)))) continue;
    findings.error(
      CODE,
      { path },
      `${policy.name} has no rule "${name}"`,
      didYouMean(name, known) ?? `use one of ${known.join(', ')}`,
    );
  }
}

function referencesIn(exception: Document['value']): Reference[] {
  const classic = objectsAt(exception, 'spec', 'exceptions').map(({ policyName, ruleNames }, index): Reference => {
    const at = ['spec', 'exceptions', index];
    const rules = [ruleNames ?? []]
      .flat()
      .map((name, rule) => ({ name: String(name), path: [...at, 'ruleNames', rule] }));
    return { path: [...at, 'policyName'], name: String(policyName), rules };
  });
  const cel = objectsAt(exception, 'spec', 'policyRefs').map(({ name, kind }, index): Reference => {
    return { path: ['spec', 'policyRefs', index, 'name'], name: String(name), kind: String(kind), rules: [] };
  });
  return [...classic, ...cel];
}
