import { reportRow } from '../../engine/report.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { writtenRuleName } from '../../rules/classic/autogen.ts';
import type { Expectation } from '../input/file-schemas.ts';
import { generatedBy } from '../results/products.ts';
import { judgeCandidates, mutatedForm, type TestedResource } from './candidates.ts';
import type { Suite } from './load.ts';

export interface Recording {
  readonly results: Expectation[];
  /** The patched and generated resources that the expectations name, by file. */
  readonly files: ReadonlyMap<string, ReadonlySet<Resource>>;
}

/** Writes expectations that say what the suite's policies do now. */
export async function recordSuite(suite: Suite): Promise<Recording> {
  const candidates = await judgeCandidates(suite);
  const expectations = new Map<string, Expectation>();
  const files = new Map<string, Set<Resource>>();
  const keep = (file: string, resources: readonly Resource[]): string | undefined => {
    if (resources.length === 0) return undefined;
    files.set(file, new Set([...(files.get(file) ?? []), ...resources]));
    return file;
  };
  for (const candidate of candidates) {
    for (const result of candidate.results) {
      const { policy, rule, outcome } = result;
      const row = reportRow(result);
      const written = rule.autogen ? writtenRuleName(rule.name) : rule.name;
      const name = policy.language === 'classic' ? written : undefined;
      // An expectation holds for every result of a rule on a resource, so it cannot describe results that differ.
      const others = candidate.results.filter((other) => other.policy === policy && (!name || other.rule === rule));
      if (others.some((other) => reportRow(other).result !== row.result) || (outcome.target && !candidate.isTarget))
        continue;
      const stem = row.policy.replace(/[^\w.-]/g, '-');
      const isPatched = row.result === 'pass' && (outcome.patched ?? outcome.target);
      const fields = {
        policy: row.policy,
        rule: name,
        ...(policy.language !== 'classic' && { [`is${policy.kind.replace(/^Namespaced/, '')}`]: true }),
        kind: candidate.resource.kind,
        result: row.result,
        patchedResources: keep(`${stem}-patched.yaml`, isPatched ? [mutatedForm(suite, candidate, result)] : []),
        generatedResource: keep(`${stem}-generated.yaml`, generatedBy(result)),
      };
      const key = JSON.stringify(fields);
      expectations.set(key, including(expectations.get(key) ?? fields, candidate, candidates));
    }
  }
  return { results: [...expectations.values()], files };
}

/** Adds a resource by the shortest name that means it alone. */
function including(
  expectation: Expectation,
  { name, label, resource }: TestedResource,
  all: readonly TestedResource[],
): Expectation {
  const { resources = [], resourceSpecs = [] } = expectation;
  const namespace = resource.metadata?.namespace;
  const namesakes = all.filter((other) => other.name === name && other.label !== label);
  if (
    namesakes.length > 0 &&
    (!namespace || namesakes.some((other) => (other.resource.metadata?.namespace ?? 'default') === namespace))
  ) {
    return { ...expectation, resources, resourceSpecs: [...resourceSpecs, { ...kindOf(resource), namespace, name }] };
  }
  return {
    ...expectation,
    resources: [...new Set([...resources, namesakes.length > 0 ? `${namespace}/${name}` : name])],
  };
}
