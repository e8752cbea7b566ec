import type { Cluster } from '../../cluster/cluster.ts';
import { asOneLine } from '../../engine/decision.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { Diagnostic, Document } from '../../policy/document.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import type { Policy } from '../../runtime/rule.ts';
import { isLargerThan } from '../../values/json/size.ts';
import { deepEqual } from '../../values/json.ts';
import { LimitError } from '../../values/limit-error.ts';
import type { AppliedPolicy, Objections } from '../framework/host.ts';
import { checkKinds } from './check-kinds.ts';
import { compileWithinLimits } from '../compile-in-slices.ts';
import { lintWarnings } from '../lint-warnings.ts';
import type { PolicyStore } from './store.ts';

/** Lint cannot be interrupted, so it runs on the main thread only for an ordinary policy among few others. */
const MAX_QUICK_UNITS = 50_000;
const MAX_QUICK_VALUES = 3000;

/** Judges policies, exceptions and global context entries as they are applied. */
export class PolicyValidator {
  readonly checks: ((candidate: AppliedPolicy) => Awaitable<Objections>)[] = [
    (candidate) => checkKinds(this.#cluster.discovery, candidate),
    ({ policy }) => ({ warnings: policy.deprecations?.() }),
  ];
  /** A host that has another thread puts a function here that lints on it. */
  lintLarge = lintWarnings;
  readonly #cluster: Cluster;
  readonly #ports: Ports;
  readonly #store: PolicyStore;

  constructor(cluster: Cluster, ports: Ports, store: PolicyStore) {
    this.#cluster = cluster;
    this.#ports = ports;
    this.#store = store;
  }

  async review(admission: AdmissionRequest): Promise<AdmissionResponse> {
    const { uid, object } = admission;
    // Whatever its faults, a policy that is being deleted must be able to lose its finalizers.
    const isLeaving = admission.oldObject?.metadata?.deletionTimestamp !== undefined && keepsSpec(admission);
    const objections = object && !isLeaving ? await this.#objections(object, admission) : [];
    const errors = objections.flatMap((objection) => objection.errors ?? []);
    const warnings = objections.flatMap((objection) => objection.warnings ?? []).map(asOneLine);
    if (errors.length === 0) return { uid, allowed: true, warnings };
    // Kyverno gives a CEL kind's errors as warnings too, which puts each on a line of its own.
    if (admission.kind.group === 'policies.kyverno.io') warnings.push(...errors.map(asOneLine));
    const message = errors.length > 1 ? `[${errors.join(', ')}]` : errors.join();
    return { uid, allowed: false, warnings, status: { status: 'Failure', message } };
  }

  /** Likely mistakes are only warnings. `units` is the work that it took to compile the document. */
  async #lint(document: Document, policies: readonly Policy[], units: number): Promise<Objections> {
    // A tenant's policy is compared only with those that it can meet, so a warning never names another tenant's.
    const home = document.value.metadata?.namespace;
    const installed = (policies.some(mutates) ? this.#store.set.value.policies : [])
      .filter((policy) => (!policy.namespace || policy.namespace === home) && mutates(policy))
      .map((policy) => policy.document);
    const isLarge = units > MAX_QUICK_UNITS || isLargerThan(installed, MAX_QUICK_VALUES);
    return { warnings: await (isLarge ? this.lintLarge : lintWarnings)(document, this.#ports, installed) };
  }

  async #objections(value: Resource, admission: AdmissionRequest): Promise<Objections[]> {
    const options = this.#store.compileOptions;
    const compiled = await compileWithinLimits(value, { ...options, discovery: this.#ports.discovery() }).catch(
      (error: unknown) => (error instanceof LimitError ? error : Promise.reject(error)),
    );
    if (compiled instanceof LimitError) return [{ errors: [`${compiled.message}: split it into smaller ones`] }];
    const { policies, exceptions, diagnostics } = compiled.set;
    const summarize = (wanted: Diagnostic['severity']): string[] =>
      diagnostics.filter(({ severity }) => severity === wanted).map(summarizeDiagnostic);
    const found = { errors: summarize('error'), warnings: summarize('warning') };
    if (value.kind === 'PolicyException' && found.errors.length === 0 && exceptions.length === 0) {
      const allowed = options.exceptionNamespaces?.join(', ') || 'none';
      found.warnings.push(`this exception has no effect: the namespaces that may hold exceptions are ${allowed}`);
    }
    const fitsSchema = !diagnostics.some(({ severity, code }) => severity === 'error' && code === 'schema');
    const previous = admission.oldObject ?? undefined;
    const checks = policies
      .filter(({ rules }) => !rules.some((rule) => rule.broken))
      .flatMap((policy) => this.checks.map((check) => () => check({ policy, previous, admission })));
    if (fitsSchema) checks.unshift(() => this.#lint({ value }, policies, compiled.units));
    // Each check goes through the whole policy, so reviews get a turn between them.
    return [found, ...(await Promise.all(checks.map((check) => takeTurn().then(check))))];
  }
}

function mutates({ rules }: Policy): boolean {
  return rules.some(({ phase }) => phase === 'mutate');
}

function keepsSpec({ object, oldObject }: AdmissionRequest): boolean {
  return deepEqual(object?.spec, oldObject?.spec);
}
