// This folder keeps the metrics of reviews and rules, under Kyverno's names. It writes Prometheus' text itself, because
// a review counts a result for every rule, and prom-client's cost for that is a large part of a review's (bench/metrics.js).
import type { Result } from '../../../engine/evaluation.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import { STATUSES, type Status } from '../../../runtime/outcome.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import { listChanges } from '../../../values/list-changes.ts';
import { Exposition, type MetricLabels } from './exposition.ts';
import { PolicyChanges } from './policy-changes.ts';
import { celFamilyOf, policyLabels, ruleLabels } from './rule-labels.ts';
import { Tallies, Tally } from './tally.ts';

/** Past this many combinations of kind, namespace and operation, new namespaces are counted together. */
export const MAX_SUBJECTS = 500;
/** Past this many rules, those of namespaced policies are counted together. Each takes some 7 KB of a scrape. */
export const MAX_RULE_SERIES = 1500;
const OTHER = '_other';
const WEBHOOKS = { mutate: 'MutatingWebhookConfiguration', validate: 'ValidatingWebhookConfiguration' };

type Cause = 'admission_request' | 'background_scan';

/** What the labels say of a request. */
interface Subject {
  readonly kind: string;
  readonly namespace: string;
  readonly operation: string;
  readonly dryRun: boolean;
  readonly cause: Cause;
  readonly index: number;
  readonly reviews: Record<keyof typeof WEBHOOKS, { allowed: Tally; denied: Tally }>;
}

/** A series outlives the compiled rule, so that editing a policy does not reset its counters. */
interface RuleSeries {
  readonly key: string;
  readonly labels: MetricLabels;
  readonly celFamily: string | undefined;
  /** There is one for each subject and status. */
  readonly tallies: Tallies;
}

/** Kyverno's metrics. A request only adds to plain numbers; labels are put together when they are scraped. */
export class AdmissionMetrics {
  readonly #subjects: Subject[] = [];
  readonly #subjectsByKind = new Map<string, Map<string, Subject[]>>();
  readonly #changes = new PolicyChanges();
  readonly #series = new Map<string, RuleSeries>();
  readonly #seriesByRule = new Map<Rule, RuleSeries>();
  #policies: readonly Policy[] = [];

  /** Starts series for the rules that are new, and forgets those of the rules that are gone. */
  usePolicies(policies: readonly Policy[]): void {
    const changes = listChanges(this.#policies, policies);
    this.#policies = policies;
    this.#changes.count(changes);
    const unused = new Set<RuleSeries | undefined>();
    for (const rule of changes.removed.flatMap(({ rules }) => rules)) {
      unused.add(this.#seriesByRule.get(rule));
      this.#seriesByRule.delete(rule);
    }
    for (const policy of changes.added) {
      const ofPolicy = policyLabels(policy);
      const keyOf = (labels: MetricLabels): string => [policy.kind, ...Object.values(labels)].join('\n');
      for (const rule of policy.rules) {
        const own = { ...ofPolicy, ...ruleLabels(rule) };
        const hasRoom = !policy.namespace || this.#series.size < MAX_RULE_SERIES || this.#series.has(keyOf(own));
        const labels = hasRoom ? own : { ...own, policy_namespace: OTHER, policy_name: OTHER, rule_name: OTHER };
        const key = keyOf(labels);
        const series = this.#series.get(key) ?? {
          key,
          labels,
          celFamily: celFamilyOf(policy),
          tallies: new Tallies(hasRoom && !!policy.namespace),
        };
        this.#series.set(key, series);
        this.#seriesByRule.set(rule, series);
        unused.delete(series);
      }
    }
    for (const series of unused) if (series && series.labels.policy_name !== OTHER) this.#series.delete(series.key);
  }

  countReview(
    stage: keyof typeof WEBHOOKS,
    admission: AdmissionRequest,
    results: readonly Result[],
    allowed: boolean,
    milliseconds: number,
  ): void {
    const subject = this.#subjectOf(admission, 'admission_request');
    const reviews = subject.reviews[stage];
    (allowed ? reviews.allowed : reviews.denied).add(milliseconds / 1000);
    this.#countResults(subject, results);
  }

  countScan(admission: AdmissionRequest, results: readonly Result[]): void {
    this.#countResults(this.#subjectOf(admission, 'background_scan'), results);
  }

  scrape(omittedLabels: readonly string[]): string {
    const text = new Exposition(omittedLabels);
    for (const subject of this.#subjects) exposeReviews(text, subject);
    this.#changes.expose(text);
    const one = Object.assign(new Tally(), { count: 1 });
    for (const series of this.#series.values()) {
      const labels = { ...series.labels, status_ready: 'true' };
      text.add('kyverno_policy_rule_info_total', 'gauge', 'The rules that are loaded.', labels, one);
      for (const [index, tally] of series.tallies.entries()) {
        const subject = this.#subjects[Math.floor(index / STATUSES.length)] as Subject;
        exposeResults(text, series, subject, STATUSES[index % STATUSES.length] as Status, tally);
      }
    }
    return text.toString();
  }

  #countResults({ index }: Subject, results: readonly Result[]): void {
    for (const { rule, outcome, milliseconds } of results) {
      const status = outcome.status === 'pass' ? 0 : STATUSES.indexOf(outcome.status);
      this.#seriesByRule.get(rule)?.tallies.add(index * STATUSES.length + status, milliseconds / 1000);
    }
  }

  #subjectOf(admission: AdmissionRequest, cause: Cause, kind = admission.kind.kind, namespace?: string): Subject {
    namespace ??= admission.namespace ?? '';
    const { operation, dryRun = false } = admission;
    for (const subject of this.#subjectsByKind.get(kind)?.get(namespace) ?? []) {
      if (subject.operation === operation && subject.dryRun === !!dryRun && subject.cause === cause) return subject;
    }
    const index = this.#subjects.length;
    if (index >= MAX_SUBJECTS && namespace !== OTHER) return this.#subjectOf(admission, cause, kind, OTHER);
    if (index >= 2 * MAX_SUBJECTS && kind !== OTHER) return this.#subjectOf(admission, cause, OTHER, OTHER);
    const pair = (): Subject['reviews']['mutate'] => ({ allowed: new Tally(), denied: new Tally() });
    const reviews = { mutate: pair(), validate: pair() };
    const subject = { kind, namespace, operation, dryRun: !!dryRun, cause, index, reviews };
    const byNamespace = this.#subjectsByKind.get(kind) ?? new Map<string, Subject[]>();
    this.#subjectsByKind.set(kind, byNamespace.set(namespace, [...(byNamespace.get(namespace) ?? []), subject]));
    this.#subjects.push(subject);
    return subject;
  }
}

// Histograms leave out the labels that Kyverno's chart does, since each of their series takes eighteen lines.
function exposeReviews(text: Exposition, { kind, namespace, operation, reviews }: Subject): void {
  for (const stage of ['mutate', 'validate'] as const) {
    for (const [verdict, tally] of Object.entries(reviews[stage])) {
      if (tally.count === 0) continue;
      const labels = {
        request_allowed: String(verdict === 'allowed'),
        request_webhook: WEBHOOKS[stage],
        resource_kind: kind,
        resource_request_operation: operation.toLowerCase(),
      };
      const counted = { ...labels, resource_namespace: namespace };
      text.add('kyverno_admission_requests_total', 'counter', 'Admission reviews answered.', counted, tally);
      text.add('kyverno_admission_review_duration_seconds', 'histogram', 'Time to answer a review.', labels, tally);
    }
  }
}

function exposeResults(text: Exposition, series: RuleSeries, subject: Subject, status: string, tally: Tally): void {
  const expose = (stem: string, own: MetricLabels): void => {
    const timed = { ...own, resource_kind: subject.kind };
    const counted = {
      ...timed,
      resource_namespace: subject.namespace,
      resource_request_operation: subject.operation.toLowerCase(),
    };
    text.add(`${stem}_results_total`, 'counter', 'Results of rules.', counted, tally);
    text.add(`${stem}_execution_duration_seconds`, 'histogram', 'Time that a rule took.', timed, tally);
  };
  const { cause, dryRun } = subject;
  expose('kyverno_policy', {
    ...series.labels,
    rule_result: status,
    rule_execution_cause: cause,
    dry_run: `${dryRun}`,
  });
  if (!series.celFamily) return;
  const { rule_name: _name, rule_type: _type, policy_type: scope, ...labels } = series.labels;
  if (scope === 'cluster') labels.policy_namespace = '';
  expose(series.celFamily, { ...labels, result: status, execution_cause: cause });
}
