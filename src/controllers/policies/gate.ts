import type { Cluster } from '../../cluster/cluster.ts';
import { compile } from '../../engine/compile.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Diagnostic } from '../../policy/document.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import { messageOf } from '../../values/errors.ts';
import { deepEqual } from '../../values/json.ts';
import { checkEntry } from '../global-context/check.ts';
import type { Candidate, Objections } from '../host.ts';
import { checkKinds } from './check-kinds.ts';
import type { PolicyStore } from './store.ts';

/** Judges policies, exceptions and global context entries as they are applied. */
export class PolicyGate {
  readonly checks: ((candidate: Candidate) => Awaitable<Objections>)[] = [
    (candidate) => checkKinds(this.#cluster.discovery, candidate),
    (candidate) => this.#lint(candidate),
  ];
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
    const warnings = objections.flatMap((objection) => objection.warnings ?? []);
    if (errors.length === 0) return { uid, allowed: true, warnings };
    const message = errors.length > 1 ? `[${errors.join(', ')}]` : errors.join();
    return { uid, allowed: false, warnings, status: { status: 'Failure', message } };
  }

  /** Likely mistakes are only ever warnings, and so is a failure to look for them. */
  async #lint({ policy }: Candidate): Promise<Objections> {
    const installed = this.#store.set.value.policies.map(({ document }) => document);
    try {
      const { findMistakesWithPorts } = await import('../../lint/with-ports.ts');
      return {
        warnings: (await findMistakesWithPorts(policy.document, this.#ports, installed)).map(summarizeDiagnostic),
      };
    } catch (error) {
      this.#cluster.log.warn({ policy: policy.name, error: messageOf(error) }, 'could not lint a policy');
      return {};
    }
  }

  async #objections(value: Resource, admission: AdmissionRequest): Promise<Objections[]> {
    if (value.kind === 'GlobalContextEntry') return [{ errors: checkEntry(value) }];
    const options = this.#store.compileOptions;
    const { policies, exceptions, diagnostics } = compile([{ value }], options);
    const summarize = (wanted: Diagnostic['severity']): string[] =>
      diagnostics.filter(({ severity }) => severity === wanted).map(summarizeDiagnostic);
    const found = { errors: summarize('error'), warnings: summarize('warning') };
    if (value.kind === 'PolicyException' && found.errors.length === 0 && exceptions.length === 0) {
      const allowed = options.exceptionNamespaces?.join(', ') || 'none';
      found.warnings.push(`this exception has no effect: the namespaces that may hold exceptions are ${allowed}`);
    }
    const previous = admission.oldObject ?? undefined;
    const checked = policies.flatMap((policy) =>
      this.checks.map(async (check) => check({ policy, previous, admission })),
    );
    return [found, ...(await Promise.all(checked))];
  }
}

function keepsSpec({ object, oldObject }: AdmissionRequest): boolean {
  return deepEqual(object?.spec, oldObject?.spec);
}
