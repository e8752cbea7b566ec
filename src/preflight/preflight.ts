// This folder is `thyra preflight`. It reads a cluster that runs Kyverno, works out the values with which Thyra would
// replace it, and lists what would then go wrong. It writes nothing to the cluster. A check is a function from an
// Inspection to hazards, and one line in CHECKS.
import type { Cluster } from '../cluster/cluster.ts';
import { parseSettings } from '../controllers/settings/settings.ts';
import { compile } from '../engine/compile.ts';
import type { Document } from '../policy/document.ts';
import { KINDS } from '../policy/kinds.ts';
import { refuse } from '../offline/input/input-error.ts';
import type { Ports } from '../runtime/ports.ts';
import { objectAt, type JsonObject } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { checkApprovals } from './authors.ts';
import { checkCrds } from './crds.ts';
import { checkAdoption } from './generated.ts';
import { listServed, type Hazard, type Inspection } from './inspection.ts';
import { findKyverno } from './kyverno.ts';
import { checkMeaning } from './meaning.ts';
import { checkPendingWork } from './pending.ts';
import { checkExceptions, checkLoading } from './policies.ts';
import { checkRights } from './rights.ts';
import { carryValues, type CarriedValues } from './values/carry.ts';
import { compareVerdicts, type Agreement } from './verdicts.ts';

const CHECKS: readonly ((inspection: Inspection) => Hazard[] | Promise<Hazard[]>)[] = [
  checkLoading,
  checkMeaning,
  checkRights,
  checkApprovals,
  checkExceptions,
  checkAdoption,
  checkPendingWork,
  checkCrds,
];

export interface PreflightOptions {
  /** Kyverno's namespace. By default it is that of its Deployment. */
  readonly namespace?: string | undefined;
  /** Kyverno's Helm values. By default they are those of its release. */
  readonly values?: JsonObject | undefined;
  readonly registry?: boolean | undefined;
  /** The subjects whose hazards and disagreements the user has reviewed. */
  readonly accept: readonly string[];
}

export interface PreflightReport extends CarriedValues {
  readonly safe: boolean;
  readonly namespace: string;
  readonly valuesFrom: 'file' | 'release' | 'none';
  readonly policies: number;
  readonly hazards: (Hazard & { readonly accepted: boolean })[];
  readonly agreement: Agreement;
}

export async function preflight(cluster: Cluster, ports: Ports, options: PreflightOptions): Promise<PreflightReport> {
  const [kyverno, documents] = await Promise.all([findKyverno(cluster, options.namespace), storedDocuments(cluster)]);
  const { namespace } = kyverno;
  const carried = carryValues(kyverno, options.values);
  const { values } = carried;
  const texts = Object.entries(objectAt(values, 'settings')).map(([key, value]) => [
    key,
    typeof value === 'string' ? value : formatJson(value),
  ]);
  const settings = parseSettings(Object.fromEntries(texts), namespace);
  const set = compile(documents, {
    defaultRegistry: settings.defaultRegistry,
    spellDefaultRegistry: settings.spellDefaultRegistry,
    exceptionNamespaces: (values.exceptionNamespaces as string[] | undefined) ?? [namespace],
    discovery: cluster.discovery.current,
  });
  const inspection = { cluster, ports, kyverno, values, settings, documents, set };
  const found = (await Promise.all(CHECKS.map(async (check) => check(inspection)))).flat();
  const hazards = found.map((hazard) => ({ ...hazard, accepted: options.accept.includes(hazard.subject) }));
  const agreement = await compareVerdicts(inspection, options.registry ?? false);
  return {
    safe:
      hazards.every(({ accepted }) => accepted) &&
      agreement.disagreements.every(({ policy }) => options.accept.includes(policy)),
    namespace,
    valuesFrom: options.values ? 'file' : kyverno.release ? 'release' : 'none',
    policies: set.policies.length,
    hazards,
    ...carried,
    agreement,
  };
}

async function storedDocuments(cluster: Cluster): Promise<Document[]> {
  const types = KINDS.filter(
    ({ role, storageVersion }) => storageVersion && ['policy', 'exception', 'context'].includes(role),
  ).flatMap(({ group, kind, storageVersion: version }) => {
    const { current } = cluster.discovery;
    return current.findKind({ group, version, kind }) ?? current.findKind({ group, kind }) ?? [];
  });
  if (types.length === 0) refuse("this cluster has none of Kyverno's CRDs, so there is nothing to switch from");
  const stored = await Promise.all(types.map((type) => listServed(cluster, type)));
  return stored.flat().map((resource) => {
    const { status: _, ...value } = resource;
    return { value };
  });
}
