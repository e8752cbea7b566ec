// Filters the stored results, and counts them by policy, namespace and severity.
import type { Status } from '../runtime/outcome.ts';
import { compileWildcards, type TextMatcher } from '../values/text/wildcard.ts';
import { isProblem, keyOf, type RuleStatus } from './results.ts';
import type { Workload } from './workloads.ts';

export const SEVERITIES = ['critical', 'high', 'medium', 'low', 'info', 'none'] as const;

/** Each list allows any of its names, which may hold wildcards. */
export interface ReportFilters {
  readonly policy?: readonly string[] | undefined;
  readonly namespace?: readonly string[] | undefined;
  readonly severity?: readonly string[] | undefined;
  /** This is `name` or `Kind/name`. */
  readonly workload?: readonly string[] | undefined;
}

/** One rule that one workload fails, however many of its Pods repeat that. */
export interface WorkloadFailure {
  readonly cluster: string;
  readonly namespace: string;
  readonly kind: string;
  readonly name: string;
  readonly policy: string;
  readonly rule: string;
  readonly result: Status;
  readonly severity: string;
  readonly category: string;
  readonly source: string;
  readonly message: string;
  /** How many resources of the workload have this result. */
  readonly resources: number;
}

export interface Ranked {
  readonly name: string;
  failures: number;
  workloads: number;
}

export interface Summary {
  /** This counts only those that have a stored result. */
  resources: number;
  workloads: number;
  failingWorkloads: number;
  failures: number;
  /** As they are stored, before they are rolled up. */
  readonly results: Record<Status, number>;
}

export interface ClusterWorkloads {
  readonly cluster: string;
  readonly workloads: readonly Workload[];
}

export function matcherOf(names: readonly string[] | undefined): TextMatcher {
  return names ? compileWildcards(names) : () => true;
}

export function severityRank(severity: string): number {
  const rank = SEVERITIES.findIndex((known) => known === severity);
  return rank < 0 ? SEVERITIES.length - 1 : rank;
}

const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** The failures of some clusters that pass the filters. They are made one workload at a time, and never held whole. */
export class Failures {
  readonly summary: Summary = {
    resources: 0,
    workloads: 0,
    failingWorkloads: 0,
    failures: 0,
    results: { pass: 0, fail: 0, warn: 0, error: 0, skip: 0 },
  };
  readonly byPolicy: readonly Ranked[];
  readonly byNamespace: readonly Ranked[];
  readonly bySeverity: readonly Ranked[];
  readonly #isChosen: (check: RuleStatus) => boolean;
  readonly #failing: { cluster: string; workload: Workload; count: number; worst: number }[] = [];

  constructor(clusters: readonly ClusterWorkloads[], filters: ReportFilters) {
    const [policy, namespace, severity, named] = [
      filters.policy,
      filters.namespace,
      filters.severity,
      filters.workload,
    ].map(matcherOf) as [TextMatcher, TextMatcher, TextMatcher, TextMatcher];
    this.#isChosen = (check) => policy(check.policy) && severity(check.severity || 'none');
    const [policies, namespaces, severities] = [new Ranking(), new Ranking(), new Ranking()];
    for (const { cluster, workloads } of clusters) {
      for (const workload of workloads) {
        if (!namespace(workload.namespace) || !(named(workload.name) || named(`${workload.kind}/${workload.name}`)))
          continue;
        this.#count(workload);
        const failures = this.#failuresOf(cluster, workload);
        if (failures.length === 0) continue;
        policies.add(failures.map((failure) => failure.policy));
        namespaces.add(
          failures.map(() => (clusters.length > 1 ? `${cluster}: ` : '') + (workload.namespace || '(cluster-wide)')),
        );
        severities.add(failures.map((failure) => failure.severity || 'none'));
        this.summary.failures += failures.length;
        this.#failing.push({
          cluster,
          workload,
          count: failures.length,
          worst: severityRank(failures[0]?.severity ?? ''),
        });
      }
    }
    this.summary.failingWorkloads = this.#failing.length;
    this.byPolicy = policies.sorted();
    this.byNamespace = namespaces.sorted();
    this.bySeverity = severities.sorted().sort((a, b) => severityRank(a.name) - severityRank(b.name));
    this.#failing.sort(
      (a, b) =>
        a.worst - b.worst ||
        b.count - a.count ||
        byText(a.cluster, b.cluster) ||
        byText(a.workload.namespace, b.workload.namespace) ||
        byText(a.workload.name, b.workload.name) ||
        byText(a.workload.kind, b.workload.kind),
    );
  }

  /** The worst workload comes first, and within it the most severe failure. */
  *byWorkload(): Generator<WorkloadFailure[]> {
    for (const { cluster, workload } of this.#failing) yield this.#failuresOf(cluster, workload);
  }

  *all(): Generator<WorkloadFailure> {
    for (const failures of this.byWorkload()) yield* failures;
  }

  #count({ assessments }: Workload): void {
    const resources = new Set<string>();
    for (const assessment of assessments) {
      const chosen = assessment.findings.filter(({ check }) => this.#isChosen(check));
      for (const { check } of chosen) this.summary.results[check.result]++;
      if (chosen.length > 0) resources.add(keyOf(assessment));
    }
    this.summary.resources += resources.size;
    if (resources.size > 0) this.summary.workloads++;
  }

  #failuresOf(cluster: string, { namespace, kind, name, assessments }: Workload): WorkloadFailure[] {
    const found = new Map<RuleStatus, { message: string; resources: number; last: unknown }>();
    for (const assessment of assessments) {
      for (const { check, message } of assessment.findings) {
        if (!isProblem(check) || !this.#isChosen(check)) continue;
        const known = found.get(check) ?? { message, resources: 0, last: undefined };
        if (known.last !== assessment) known.resources++;
        known.last = assessment;
        found.set(check, known);
      }
    }
    return Array.from(found, ([{ policy, rule, result, severity, category, source }, { message, resources }]) => {
      return { cluster, namespace, kind, name, policy, rule, result, severity, category, source, message, resources };
    }).sort(
      (a, b) =>
        severityRank(a.severity) - severityRank(b.severity) || byText(a.policy, b.policy) || byText(a.rule, b.rule),
    );
  }
}

class Ranking {
  readonly #rows = new Map<string, Ranked>();

  /** Takes the name under which each failure of one workload counts. */
  add(names: readonly string[]): void {
    for (const [at, name] of names.entries()) {
      const row = this.#rows.get(name) ?? { name, failures: 0, workloads: 0 };
      this.#rows.set(name, row);
      row.failures++;
      if (names.indexOf(name) === at) row.workloads++;
    }
  }

  sorted(): Ranked[] {
    return [...this.#rows.values()].sort((a, b) => b.failures - a.failures || byText(a.name, b.name));
  }
}
