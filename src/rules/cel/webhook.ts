import { CelCompileError } from '../../cel/index.ts';
import { formatApiVersion, type GroupVersionKind } from '../../kube/resource.ts';
import type { NamedExpression } from '../../policy/types.ts';
import type { Rule, WebhookNeeds } from '../../runtime/rule.ts';
import { CUSTOM_FAMILY } from './autogen.ts';
import { kubernetesEnvironment } from './environments.ts';
import type { PolicySpec } from './spec.ts';

type Derived = Record<string, { spec: PolicySpec; targets: GroupVersionKind[] }>;

const POD = { group: '', version: 'v1', kind: 'Pod' };

export function webhookNeeds(spec: PolicySpec, rules: readonly Rule[]): WebhookNeeds {
  let portable: NamedExpression[] | undefined;
  return {
    timeoutSeconds: spec.webhookConfiguration?.timeoutSeconds,
    namespaceSelector: spec.matchConstraints?.namespaceSelector,
    objectSelector: spec.matchConstraints?.objectSelector,
    matchPolicy: spec.matchConstraints?.matchPolicy === 'Exact' ? 'Exact' : undefined,
    // Only a server in a cluster asks for these, so they are worked out on first use.
    get matchConditions() {
      portable ??= guardedConditions(spec, rules).filter(({ expression }) => suitsWebhook(expression));
      return portable.length > 0 ? portable : undefined;
    },
  };
}

/** The policy checks its conditions itself, so to leave one out only sends the webhook more requests. */
function guardedConditions(spec: PolicySpec, rules: readonly Rule[]): NamedExpression[] {
  // A trigger that stops matching must still be seen, for what it generated to be removed.
  if (spec.evaluation?.synchronize?.enabled) return guard(spec, '', "request.operation != 'CREATE'");
  const derived = rules.flatMap(({ autogen }) => Object.entries((autogen ?? {}) as unknown as Derived));
  if (derived.length === 0) return spec.matchConditions ?? [];
  // The guards read `object`, which a deletion lacks.
  if (rules.some(({ targets }) => targets.some(({ operations }) => operations.includes('DELETE')))) return [];
  return [
    ...guard(spec, 'autogen-', isNoneOf([POD])),
    ...derived
      // The API server cannot find the templates of a custom workload, so it sends every one.
      .filter(([family]) => family !== CUSTOM_FAMILY)
      .toSorted(([left], [right]) => left.localeCompare(right))
      .flatMap(([family, variant]) => guard(variant.spec, `autogen-${family}-`, isNoneOf(variant.targets))),
  ];
}

function guard({ matchConditions = [] }: PolicySpec, prefix: string, exempt: string): NamedExpression[] {
  return matchConditions.map(({ name, expression }) => ({
    name: prefix + name,
    expression: `${exempt} || (${expression})`,
  }));
}

function isNoneOf(kinds: readonly GroupVersionKind[]): string {
  const tests = kinds.map(
    (each) => `(object.apiVersion == '${formatApiVersion(each)}' && object.kind =='${each.kind}')`,
  );
  return `!(${tests.toSorted().join(' || ')})`;
}

/** Whether the API server can evaluate it before it calls a webhook. */
export function suitsWebhook(expression: string): boolean {
  if (/\brequest\s*\.\??\s*(?:uid|object|oldObject)\b/.test(expression)) return false;
  try {
    const { variables } = kubernetesEnvironment().compile(expression, { expect: ['bool'] });
    return !variables.has('namespaceObject');
  } catch (error) {
    if (error instanceof CelCompileError) return false;
    throw error;
  }
}
