// Decides what becomes of each policy and exception.
import { dirname } from 'node:path';
import type { KindCatalog } from '../../convert/catalog.ts';
import { type Conversion, type ConvertOptions, convertPolicy } from '../../convert/convert.ts';
import { isCrd } from '../../kube/crd.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Diagnostic, Document } from '../../policy/document.ts';
import { isException } from '../../policy/intent.ts';
import type { ClassicException } from '../../policy/types.ts';
import { type ConversionProof, proveConversion } from '../../prove/prove.ts';
import { deepEqual, type Json } from '../../values/json.ts';
import type { Contents } from './contents.ts';

export interface PolicyMigration {
  readonly policy: Document;
  /** Its resources are the new policies and bindings, and none if the policy stays as it is. */
  readonly conversion: Conversion;
  /** For each classic exception that names the policy, the exceptions that succeed it. */
  readonly exceptions: ReadonlyMap<Document, readonly Resource[]>;
  /** The classic exceptions that no CEL exception can express, and that are now part of the policy. */
  readonly inlined: readonly Document[];
  /** How the conversion compares with the policy on every request. Only a validate policy can be decided. */
  readonly proof?: ConversionProof | undefined;
  /** What the policy was converted with. */
  readonly options: ConvertOptions;
}

export const isConverted = ({ conversion }: PolicyMigration): boolean => conversion.resources.length > 0;

/** The name by which a classic exception refers to a policy. */
export function policyKey({ kind, metadata }: Resource): string {
  return kind === 'Policy' ? `${metadata?.namespace ?? 'default'}/${metadata?.name}` : (metadata?.name ?? '');
}

export function policiesNamedBy({ value }: Document): string[] {
  return (value as ClassicException).spec.exceptions.map(({ policyName }) => policyName);
}

export function identityOf({ kind, metadata }: Resource): string {
  return `${kind} ${[metadata?.namespace, metadata?.name].filter(Boolean).join('/')}`;
}

export function optionsFor(
  policy: Document,
  { suites }: Contents,
  common: ConvertOptions & { catalog: KindCatalog },
): ConvertOptions {
  const tested = suites.filter(({ policies }) => policies.includes(policy)).flatMap((suite) => suite.resources);
  const resources = [...(common.resources ?? []), ...tested];
  const hasSample = (kind: string): boolean => resources.some((each) => each.kind === kind);
  return { ...common, resources, catalog: { ...common.catalog, hasSample } };
}

/** Each exception is converted apart, because its successors go where it was, and overlays may hold rival versions. */
export function convertWithExceptions(
  policy: Document,
  all: readonly Document[],
  options: ConvertOptions,
): PolicyMigration {
  const exceptions = new Map<Document, Resource[]>();
  const inlined: Document[] = [];
  const outcome = (conversion: Conversion): PolicyMigration => {
    const resources = conversion.resources.filter((each) => !isException(each));
    return { policy, conversion: { ...conversion, resources }, exceptions, inlined, options };
  };
  const plain = convertPolicy(policy, options);
  if (plain.resources.length === 0) return outcome(plain);
  const { kind, metadata } = policy.value;
  // Kustomize or `kubectl -n` may put such a Policy in the namespace that an exception names.
  const isElsewhere = (name: string): boolean =>
    name.endsWith(`/${metadata?.name}`) && name !== policyKey(policy.value);
  const named = kind === 'Policy' && !metadata?.namespace ? all.flatMap(policiesNamedBy).find(isElsewhere) : undefined;
  if (named)
    return keptClassic(
      outcome(plain),
      `an exception names ${named}, and this Policy has no namespace`,
      'add metadata.namespace',
    );
  const notes: Diagnostic[] = [];
  for (const exception of all.filter((each) => policiesNamedBy(each).includes(policyKey(policy.value)))) {
    const alone = convertPolicy(policy, { ...options, exceptions: [exception] });
    if (alone.resources.length === 0) return outcome(alone);
    exceptions.set(exception, alone.resources.filter(isException));
    notes.push(...alone.diagnostics);
    if (!deepEqual(outcome(alone).conversion.resources as Json, plain.resources as Json)) inlined.push(exception);
  }
  const whole = inlined.length > 0 ? convertPolicy(policy, { ...options, exceptions: inlined }) : plain;
  const diagnostics = new Map([...whole.diagnostics, ...notes].map((each) => [each.message, each]));
  return withProof(outcome({ ...whole, diagnostics: [...diagnostics.values()] }));
}

/** A repository holds many policies, and one that is left undecided has still been compared on samples. */
const PROOF_TIMEOUT = 8000;

/** A limit on CPU time gives the same answers on a busy machine as on an idle one. */
function cpuMilliseconds(): number {
  return process.cpuUsage().user / 1000;
}

/** Samples can miss a request that the conversion lets through, so the prover looks for one too. */
function withProof(outcome: PolicyMigration): PolicyMigration {
  const { policy, conversion, exceptions, options } = outcome;
  if (!isConverted(outcome)) return outcome;
  const successors = [...conversion.resources, ...[...exceptions.values()].flat()].map((value) => ({ value }));
  const proof = proveConversion([policy, ...exceptions.keys()], successors, {
    timeout: PROOF_TIMEOUT,
    clock: cpuMilliseconds,
    crds: options.resources?.filter(isCrd),
    discovery: options.catalog?.discovery,
  });
  const message = 'its conversion would admit a request that it fails';
  return { ...(proof.isUnsafe ? keptClassic(outcome, message) : outcome), proof };
}

/** The outcome for a policy that converts, and must stay as it is because of something around it. */
export function keptClassic(outcome: PolicyMigration, message: string, fix?: string): PolicyMigration {
  const error: Diagnostic = { severity: 'error', document: outcome.policy, path: ['metadata', 'name'], message, fix };
  return {
    ...outcome,
    conversion: { resources: [], translations: [], diagnostics: [error] },
    exceptions: new Map(),
    inlined: [],
  };
}

/** When two resources of one name are applied together, the second replaces the first. */
export function withOwnNames(
  outcomes: readonly PolicyMigration[],
  { current, fileOf }: Contents,
  areDeployedTogether: (one: Document, other: Document) => boolean,
): PolicyMigration[] {
  const owners = new Map<string, Document[]>();
  const claim = (resource: Resource, owner: Document): void =>
    void owners.set(identityOf(resource), [...(owners.get(identityOf(resource)) ?? []), owner]);
  for (const document of current) claim(document.value, document);
  return outcomes.map((outcome) => {
    const { policy, conversion } = outcome;
    const isBeside = (other: Document): boolean =>
      dirname(fileOf.get(other) ?? '') === dirname(fileOf.get(policy) ?? '');
    const warnings: Diagnostic[] = [];
    for (const identity of conversion.resources.map(identityOf)) {
      // Policies that shared a name before cannot have been applied together.
      const rivals = (owners.get(identity) ?? []).filter(
        (other) => identityOf(other.value) !== identityOf(policy.value),
      );
      if (rivals.some((other) => !current.includes(other) || isBeside(other) || areDeployedTogether(other, policy)))
        return keptClassic(outcome, `${identity} is the name of another policy`, 'rename one of them');
      for (const { origin } of rivals.slice(0, 1)) {
        const message = `${origin?.file} also defines ${identity}, so deploy only one of the two`;
        warnings.push({ severity: 'warning', document: policy, path: ['metadata', 'name'], message });
      }
    }
    for (const resource of conversion.resources) claim(resource, policy);
    return { ...outcome, conversion: { ...conversion, diagnostics: [...conversion.diagnostics, ...warnings] } };
  });
}
