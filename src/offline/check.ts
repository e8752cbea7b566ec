// The library's `check`: what `thyra apply` does, for input that is in memory.
import { reportRow } from '../engine/report.ts';
import { isMeantAsPolicy, supportsPolicies } from '../policy/intent.ts';
import type { Status, Violation } from '../runtime/outcome.ts';
import { formatJson } from '../values/json/text.ts';
import { withPlainMaps } from '../values/json/wide-maps.ts';
import { compileOrRefuse } from './compile-or-refuse.ts';
import { describeError, InputError, refuse, refuseErrors } from './input/input-error.ts';
import { findManifests, manifestOf, readManifests } from './input/manifests.ts';
import { misspeltKinds } from './input/misspelt-kinds.ts';
import type { Source } from './input/source.ts';
import { resourceSubject } from './input/subject.ts';
import { judge } from './judge.ts';
import { Inventory } from './lookups/inventory.ts';
import { offlinePorts } from './lookups/ports.ts';
import { shownViolations } from './results/secrets.ts';

/** YAML or JSON text, which may hold several documents, or a parsed object, or a list of either. */
export type CheckInput = string | object | readonly (string | object)[];

export interface CheckOptions {
  /** The namespace of the manifests that name none. By default it is `default`. */
  readonly namespace?: string | undefined;
}

/** What one rule says of one manifest. */
export interface CheckResult {
  readonly policy: string;
  /** This is empty for the policy kinds that have no named rules. */
  readonly rule: string;
  readonly resource: { apiVersion: string; kind: string; namespace: string | undefined; name: string | undefined };
  readonly status: Status;
  readonly message: string;
  readonly severity: string | undefined;
  /** Whether a cluster would deny the manifest for this result. A rule in Audit fails and does not deny. */
  readonly denies: boolean;
  /** The failing fields, where the rule knows them. */
  readonly violations: readonly Violation[];
}

export interface CheckReport {
  /** Whether a cluster with these policies would admit every manifest. */
  readonly allowed: boolean;
  readonly results: readonly CheckResult[];
}

/** Rejects with an InputError, whose message is the one that `apply` prints, for input that `apply` refuses. */
export async function check(
  policies: CheckInput,
  manifests: CheckInput,
  options: CheckOptions = {},
): Promise<CheckReport> {
  try {
    const results = await resultsOf(sourcesOf(policies, 'policies'), sourcesOf(manifests, 'manifests'), options);
    return { allowed: !results.some(({ denies }) => denies), results };
  } catch (error) {
    if (error instanceof InputError) error.message = await describeError(error);
    throw error;
  }
}

async function resultsOf(policies: Source[], given: Source[], { namespace }: CheckOptions): Promise<CheckResult[]> {
  const documents = readManifests(policies);
  const { manifests } = findManifests(given);
  refuseErrors(misspeltKinds(manifests));
  if (manifests.length === 0) refuse('there are no manifests to check');
  const supporting = documents.map(({ value }) => value).filter(supportsPolicies);
  const ports = offlinePorts(new Inventory([...manifests, ...supporting.map(manifestOf)], namespace));
  const discovery = ports.discovery();
  const set = compileOrRefuse(
    documents.filter(({ value }) => isMeantAsPolicy(value)),
    { discovery, namespace },
  );

  const results: CheckResult[] = [];
  for (const manifest of manifests) {
    const subject = resourceSubject(manifest.read(), discovery, namespace);
    const { metadata } = subject.resource;
    const resource = {
      apiVersion: manifest.apiVersion,
      kind: manifest.kind,
      namespace: metadata?.namespace,
      name: metadata?.name,
    };
    for (const result of (await judge({ set, ports }, subject)).results) {
      const { policy, rule = '', result: status, message, severity } = reportRow(result);
      const violations = withPlainMaps(shownViolations(subject.resource, result.outcome));
      results.push({ policy, rule, resource, status, message, severity, denies: result.actions.deny, violations });
    }
  }
  return results;
}

/** A parsed object is written as JSON, so that it passes the same checks as a file does. */
function sourcesOf(input: CheckInput, name: string): Source[] {
  const items: readonly unknown[] = Array.isArray(input) ? input : [input];
  return items.map((item, at) => ({
    file: items.length > 1 ? `${name}[${at}]` : name,
    text: typeof item === 'string' ? item : formatJson(item ?? null),
  }));
}
