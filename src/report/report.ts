// `thyra report` answers "how compliant is this cluster?" from what the cluster stores, and judges nothing itself.
// This file reads each cluster. results.ts holds the reports' rows, workloads.ts rolls them up, failures.ts filters and
// ranks them, and policies.ts and stuck-work.ts describe the rest. The formats are in cli/formats/report.
import { ForbiddenCalls } from '../cluster/api-error.ts';
import { Cluster } from '../cluster/cluster.ts';
import { countReports, reportTypes, storedReports } from '../cluster/stored-reports.ts';
import { readInstalled, readStored } from '../controllers/installed.ts';
import { compile } from '../engine/compile.ts';
import type { Exception } from '../runtime/rule.ts';
import { messageOf } from '../values/errors.ts';
import { hasWildcard } from '../values/text/wildcard.ts';
import { Failures, matcherOf, type ReportFilters } from './failures.ts';
import {
  auditPolicies,
  countChecks,
  exceptionStates,
  unreadyPolicies,
  type AuditPolicy,
  type ExceptionState,
  type UnreadyPolicy,
} from './policies.ts';
import { StoredResults } from './results.ts';
import { scanGaps } from './scan-gaps.ts';
import { stuckWork, type StuckWork } from './stuck-work.ts';
import { Owners, rollUp, type Workload } from './workloads.ts';

export type ReportPart = 'failures' | 'exceptions' | 'not-ready' | 'stuck' | 'audit';

export interface ReportOptions extends ReportFilters {
  /** The cluster is asked only for what these parts need, so the others are incomplete. The default is all. */
  readonly parts?: readonly ReportPart[] | undefined;
  readonly kubeconfig?: string | undefined;
  /** The default is the current one. */
  readonly contexts?: readonly string[] | undefined;
  readonly onProgress?: ((label: string, done: number, all: number) => void) | undefined;
}

export type InCluster<Row> = Row & { readonly cluster: string };

export interface Report {
  readonly createdAt: string;
  /** This holds only those that could be read. */
  readonly clusters: readonly string[];
  readonly failures: Failures;
  readonly exceptions: readonly InCluster<ExceptionState>[];
  readonly notReady: readonly InCluster<UnreadyPolicy>[];
  readonly stuck: readonly InCluster<StuckWork>[];
  readonly enforceable: readonly InCluster<AuditPolicy>[];
  readonly notEnforceable: readonly InCluster<AuditPolicy>[];
  /** These say what the report leaves out, and why. */
  readonly warnings: readonly string[];
  /** The clusters that could not be read, and why. */
  readonly errors: readonly string[];
}

interface ClusterState {
  readonly cluster: string;
  readonly workloads: readonly Workload[];
  readonly exceptions: readonly ExceptionState[];
  readonly notReady: readonly UnreadyPolicy[];
  readonly stuck: readonly StuckWork[];
  readonly audit: readonly AuditPolicy[];
  readonly warnings: readonly string[];
}

export async function readReport(options: ReportOptions): Promise<Report> {
  const now = Date.now();
  const states: ClusterState[] = [];
  const errors: string[] = [];
  for (const context of new Set(options.contexts ?? [undefined])) {
    let cluster: Cluster | undefined;
    try {
      cluster = await Cluster.open({ kubeconfig: options.kubeconfig, context });
      states.push(await readCluster(cluster, options, now));
    } catch (error) {
      errors.push(`${context ?? 'the cluster'} could not be read: ${messageOf(error)}`);
    } finally {
      await cluster?.close();
    }
  }
  const gather = <Row>(rows: (state: ClusterState) => readonly Row[]): InCluster<Row>[] =>
    states.flatMap((state) => rows(state).map((row) => ({ cluster: state.cluster, ...row })));
  const isPolicy = matcherOf(options.policy);
  const isNamespace = matcherOf(options.namespace);
  // A key with fewer parts has no namespace. It is cluster-wide, and so passes any filter on namespaces.
  const isWithin = (key: string, parts = 2): boolean =>
    key.split('/').length < parts || isNamespace(key.split('/')[0] ?? '');
  const isChosen = ({ policy }: { policy: string }): boolean => isPolicy(policy) && isWithin(policy);
  const audit = gather((state) => state.audit.filter(isChosen));
  return {
    createdAt: new Date(now).toISOString(),
    clusters: states.map(({ cluster }) => cluster),
    failures: new Failures(states, options),
    exceptions: gather((state) =>
      state.exceptions.filter(({ policies }) => !options.policy || policies.some(isPolicy)),
    ),
    notReady: gather((state) => state.notReady.filter(isChosen)),
    stuck: gather((state) => state.stuck.filter((work) => isChosen(work) && isWithin(work.trigger, 3))),
    enforceable: audit.filter(({ obstacle }) => !obstacle),
    notEnforceable: audit.filter(({ obstacle }) => obstacle),
    warnings: states.flatMap(({ cluster, warnings }) => warnings.map((warning) => `${cluster}: ${warning}`)),
    errors,
  };
}

async function readCluster(cluster: Cluster, options: ReportOptions, now: number): Promise<ClusterState> {
  if (reportTypes(cluster).length === 0) throw new Error('it serves neither report API; is a policy engine installed?');
  // Someone who may read only their own namespaces can name them, and then nothing else is asked for.
  const named = options.namespace?.some(hasWildcard) ? undefined : options.namespace;
  const scopes = [...new Set(named ?? [undefined])];
  const forbidden = new ForbiddenCalls();
  const wants = (...parts: ReportPart[]): boolean => parts.some((part) => options.parts?.includes(part) ?? true);

  const resultScopes = wants('failures', 'exceptions', 'audit') ? scopes : [];
  const results = await readResults(cluster, resultScopes, options.onProgress);
  const owners = new Owners();
  for (const namespace of resultScopes) await owners.read(cluster, namespace, forbidden);

  const policies = wants('exceptions', 'not-ready', 'audit')
    ? await readStored(cluster, 'policy', named, forbidden)
    : [];
  // Exceptions and pending work about a namespace are usually stored in another.
  const exceptions = wants('exceptions') ? await readStored(cluster, 'exception', undefined, forbidden) : [];
  const work = wants('stuck') ? await readStored(cluster, 'work', undefined, forbidden) : [];
  const installed = wants('exceptions', 'audit') ? await readInstalled(cluster) : undefined;
  const set = compile(installed ? [...policies, ...exceptions].map((value) => ({ value })) : []);
  const isAllowed = matcherOf(installed?.exceptionNamespaces);
  // Without the server's own settings, the allowed namespaces are only a guess.
  const whyIgnored = ({ document }: Exception): string | undefined =>
    installed?.isFound && !isAllowed(document.value.metadata?.namespace ?? '')
      ? 'ignored: the server allows no exceptions from its namespace'
      : undefined;
  const assessments = [...results.assessments].filter((assessment) => !owners.isPastRevision(assessment));
  const counts = countChecks(assessments);
  const notReady = unreadyPolicies(policies);
  const gaps = installed && wants('audit') ? await scanGaps(cluster, set.policies, installed, assessments) : undefined;
  const audit = auditPolicies(set, counts, notReady, (policy) =>
    named && !named.includes(policy.namespace ?? '')
      ? 'the reports of other namespaces were not read'
      : gaps?.get(policy),
  );
  return {
    cluster: cluster.name,
    workloads: rollUp(assessments, owners),
    exceptions: exceptionStates(set, counts, whyIgnored, now),
    notReady,
    stuck: work.flatMap((record) => stuckWork(record, now) ?? []),
    audit,
    warnings: [
      forbidden.names.size > 0 && `you may not list ${[...forbidden.names].join(', ')}, so they are left out`,
      installed?.isFound === false &&
        installed.forbidden.length > 0 &&
        set.exceptions.length > 0 &&
        "you may not read the server's Deployment, so an exception shown as active may be in a namespace that it ignores",
    ].filter((warning) => warning !== false),
  };
}

async function readResults(
  cluster: Cluster,
  scopes: readonly (string | undefined)[],
  onProgress: ReportOptions['onProgress'],
): Promise<StoredResults> {
  const results = new StoredResults();
  let [done, all] = [0, 0];
  if (onProgress) for (const namespace of scopes) all += await countReports(cluster, namespace);
  for (const namespace of scopes) {
    for await (const reports of storedReports(cluster, namespace)) {
      for (const report of reports) results.add(report);
      onProgress?.(`reports of ${cluster.name}`, (done += reports.length), all);
    }
  }
  return results;
}
