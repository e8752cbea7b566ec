// Holds a cluster's stored results compactly. Most rows of a large cluster say the same thing about different
// resources, so each distinct row is kept once.
import { resultsOf } from '../cluster/stored-reports.ts';
import type { Resource } from '../kube/resource.ts';
import { writtenRuleName } from '../rules/classic/autogen.ts';
import { STATUSES, type Status } from '../runtime/outcome.ts';
import { groupBy } from '../values/group-by.ts';
import { valueAt, type Json, type JsonObject } from '../values/json.ts';

export interface ReportedResource {
  readonly apiVersion: string;
  readonly kind: string;
  /** This is empty for a cluster-wide resource. */
  readonly namespace: string;
  readonly name: string;
}

/** A result without its resource and message. Equal ones are the same object. */
export interface RuleStatus {
  readonly source: string;
  readonly policy: string;
  readonly rule: string;
  readonly result: Status;
  readonly severity: string;
  readonly category: string;
  /** The names of the exceptions that lifted the rule. */
  readonly exceptions: string;
}

/** Only a problem keeps its message. */
export interface ReportedResult {
  readonly check: RuleStatus;
  readonly message: string;
}

/** What one producer of reports says about one resource. */
export interface Assessment extends ReportedResource {
  readonly findings: readonly ReportedResult[];
}

interface Stored extends Assessment {
  readonly reportApi: string;
  readonly seconds: number;
}

export function isProblem({ result }: RuleStatus): boolean {
  return result !== 'pass' && result !== 'skip';
}

/** A resource keeps its identity when it is read in another version of its group. */
export function keyOf({ apiVersion, kind, namespace, name }: ReportedResource): string {
  return [apiVersion.split('/').at(-2), kind, namespace, name].join('/');
}

const textOf = (value: Json | undefined): string => (typeof value === 'string' ? value : '');

export class StoredResults {
  readonly #assessments = new Map<string, Stored>();
  readonly #checks = new Map<string, { check: RuleStatus; findings: Map<string, ReportedResult> }>();
  readonly #names = new Map<string, string>();

  get assessments(): Iterable<Assessment> {
    return this.#assessments.values();
  }

  add(report: Resource): void {
    const reportApi = this.#shared(report.apiVersion);
    const producer = report.metadata?.labels?.['app.kubernetes.io/managed-by'] ?? '';
    const namespace = report.metadata?.namespace;
    const bySubject = groupBy(resultsOf(report), ({ subject }) =>
      // The scope is one object for all rows, which saves making a key for each.
      subject === report.scope ? subject : keyOf(this.#referenceTo(subject, namespace)),
    );
    for (const results of bySubject.values()) {
      const subject = this.#referenceTo(results[0]?.subject ?? {}, namespace);
      const key = [producer, keyOf(subject)].join(' ');
      const seconds = results.reduce(
        (last, { row }) => Math.max(last, Number(valueAt(row, ['timestamp', 'seconds']) ?? 0)),
        0,
      );
      const earlier = this.#assessments.get(key);
      // After a move to the other report API, the old reports stay behind. Of the two, the newer counts.
      if (earlier && earlier.reportApi !== reportApi && earlier.seconds > seconds) continue;
      const own = results.map(({ row }) => this.#findingOf(row, textOf(report.source)));
      const findings = earlier?.reportApi === reportApi ? earlier.findings.concat(own) : own;
      const { apiVersion, kind, name } = subject;
      this.#assessments.set(key, {
        apiVersion,
        kind,
        namespace: subject.namespace,
        name,
        findings,
        reportApi,
        seconds,
      });
    }
  }

  #referenceTo(
    { apiVersion, kind, namespace, name }: JsonObject,
    reportNamespace: string | undefined,
  ): ReportedResource {
    return {
      apiVersion: this.#shared(apiVersion),
      kind: this.#shared(kind),
      namespace: this.#shared(namespace || reportNamespace),
      name: textOf(name),
    };
  }

  #findingOf(row: JsonObject, reportSource: string): ReportedResult {
    const fields: RuleStatus = {
      source: textOf(row.source) || reportSource,
      policy: textOf(row.policy),
      rule: writtenRuleName(textOf(row.rule)),
      // A row that gives no result is no evidence either way.
      result: STATUSES.find((status) => status === row.result) ?? 'skip',
      severity: textOf(row.severity),
      category: textOf(row.category),
      exceptions: textOf(valueAt(row, ['properties', 'exceptions'])),
    };
    const key = Object.values(fields).join('\n');
    let known = this.#checks.get(key);
    if (!known) this.#checks.set(key, (known = { check: fields, findings: new Map() }));
    const message = isProblem(fields) ? textOf(row.message ?? row.description) : '';
    let finding = known.findings.get(message);
    if (!finding) known.findings.set(message, (finding = { check: known.check, message }));
    return finding;
  }

  #shared(value: Json | undefined): string {
    const text = textOf(value);
    if (!this.#names.has(text)) this.#names.set(text, text);
    return this.#names.get(text) ?? text;
  }
}
