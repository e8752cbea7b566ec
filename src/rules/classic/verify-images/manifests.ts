import type { Resource } from '../../../kube/resource.ts';
import type { Manifests } from '../../../policy/types.ts';
import { hasReadSecret } from '../../../runtime/disclosure.ts';
import { annotationMismatch, type ImageRefusal, type Signer } from '../../../runtime/image-ports.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { formatJson } from '../../../values/json/text.ts';
import { valueAt, type Json } from '../../../values/json.ts';
import { TextError } from '../../../values/text-error.ts';
import { literalName } from '../../../values/text/wildcard.ts';
import { parseYamlDocuments } from '../../../values/yaml.ts';
import { faultOf } from '../../cel/faults.ts';
import { compileActions } from '../action.ts';
import { targetsOf } from '../match.ts';
import type { RuleType } from '../rule-type.ts';
import { hasVariables } from '../variables/syntax.ts';
import { failed, PASSED, tallySet, worstOf, type AttestorResult } from './attestors.ts';
import { checkAttestorSets } from './checks.ts';
import { compileFillIn } from './fill-in.ts';
import { differences, type ManifestDifference } from './manifest-diff.ts';
import { isRefusal, Registry } from './registry.ts';

const DEFAULT_DOMAIN = 'cosign.sigstore.dev';
const DEFAULT_DRY_RUN_NAMESPACE = 'kyverno-dryrun';
const SIGNATURE_FIELDS = ['message', 'signature*', 'certificate*', 'bundle*', 'resourceBundleRef'];
const NO_MESSAGE = 'YAML manifest not found for this resource: message not found';

/** `validate.manifests`: the resource must be what was signed with `kubectl sigstore`. */
export const manifestsRule: RuleType = ({ validate, match }, policy, location) => {
  if (!validate?.manifests) return [];
  const at = location.at('validate', 'manifests');
  if (!validate.manifests.attestors?.length) at.error('attestors are required');
  checkAttestorSets(validate.manifests.attestors, false, at);
  location.reads.ofRequest(['object']);
  location.reads.pullSecrets = true;
  // A dry run takes the right to create, and the author of a namespaced policy must hold what it uses.
  for (const { kind } of validate.manifests.dryRun?.enable && policy.kind === 'Policy' ? targetsOf(match, []) : []) {
    location.reads.lookUp({ verb: 'create', kind: literalName(kind) });
  }
  const isComputed = hasVariables(formatJson(validate.manifests as Json));
  const manifestsOf = compileFillIn(validate.manifests, at);
  return [
    {
      phase: 'validate',
      operations: ['CREATE', 'UPDATE'],
      ...compileActions(validate, policy),
      run(context) {
        const { scope } = context;
        if (scope.admission.operation === 'DELETE') return undefined;
        return verify(manifestsOf(context), scope, (isComputed || scope.holdsSecretData) && hasReadSecret(scope));
      },
    },
  ];
};

function verify(manifests: Manifests, scope: Scope, mayQuoteSecret: boolean): Outcome {
  // The dry run below comes back here, without a signature.
  if (manifests.dryRun?.enable && scope.admission.dryRun)
    return { status: 'pass', message: 'allowed because of DryRun request' };
  const inherited = { formats: ['tags' as const, 'bundles' as const], repository: manifests.repository };
  const tallies = mapConcurrently(manifests.attestors ?? [], (set, index) =>
    tallySet(set, `.attestors[${index}]`, inherited, scope, (signer) => judge(signer, manifests, scope)),
  );
  const objection = worstOf(tallies);
  if (!objection) return { status: 'pass', message: 'verified manifest signatures' };
  const { status, passed, required, reasons } = objection;
  if (status === 'error')
    return { status, message: `error occurred during manifest verification: ${reasons.join('; ')}` };
  return {
    status,
    message: `manifest verification failed; verifiedCount ${passed}; requiredCount ${required}; message ${reasons.join(',')}`,
    // A reason quotes what its attestor asked for. A difference within a Secret names only the key, and may be shown.
    isFault: mayQuoteSecret,
  };
}

function judge(given: Signer, manifests: Manifests, scope: Scope): AttestorResult {
  if (given.scheme !== 'cosign') return failed('only cosign signs manifests');
  const { resource } = scope;
  const { repository: reference, annotations: wanted, ...rest } = given;
  // As in `kubectl sigstore`, a key needs the transparency log only if the attestor names one.
  const signer = { ...rest, ignoreTlog: rest.ignoreTlog ?? rest.key !== undefined };
  const present = resource.metadata?.annotations ?? {};
  const mismatch = annotationMismatch(present, wanted);
  if (mismatch) return failed(mismatch);

  const prefix = `${manifests.annotationDomain || DEFAULT_DOMAIN}/`;
  const annotations = Object.fromEntries(
    Object.entries(present).flatMap(([key, text]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), text]] : [],
    ),
  );
  if (!reference && !annotations.message) return failed(NO_MESSAGE);
  const answer = new Registry(scope, undefined).readSignedManifests({
    signer,
    source: reference ? { reference } : { annotations },
  });
  const signed = isRefusal(answer) ? answer : documentsIn(answer.texts);
  // Kyverno reports a wrong signature as an error. So does Thyra, wherever an error denies as a failure does.
  if (isRefusal(signed))
    return { status: scope.policy.failurePolicy === 'Fail' ? 'error' : 'fail', reasons: [signed.refused] };

  const ignored = [
    ...(manifests.ignoreFields ?? []),
    { fields: SIGNATURE_FIELDS.map((name) => `metadata.annotations.${prefix}${name}`) },
  ];
  const compare = (document: Json): ManifestDifference[] => {
    const found = differences(document, resource, ignored);
    const defaulted =
      found.length > 0 && manifests.dryRun?.enable && dryRun(document as Resource, manifests.dryRun.namespace, scope);
    return defaulted ? differences(defaulted, resource, ignored) : found;
  };
  const [items] = signed
    .filter((document) => isManifestOf(document, resource))
    .map(compare)
    .toSorted((left, right) => left.length - right.length);
  if (!items) return failed('YAML manifest not found for this resource');
  if (items.length === 0) return PASSED;
  const shown = resource.kind === 'Secret' ? items.map(({ key }) => ({ key })) : items;
  return failed(`failed to verify signature. diff found; ${formatJson({ items: shown })}`);
}

/** The texts are parsed here and not by the port, so that a server can move a long parse to another thread. */
function documentsIn(texts: readonly string[]): Json[] | ImageRefusal {
  try {
    return texts.flatMap((text) => parseYamlDocuments(text));
  } catch (error) {
    if (error instanceof TextError) return { refused: error.message };
    throw error;
  }
}

function isManifestOf(document: Json, { kind, metadata }: Resource): boolean {
  const namespace = valueAt(document, ['metadata', 'namespace']);
  return (
    valueAt(document, ['kind']) === kind && (!namespace || !metadata?.namespace || namespace === metadata.namespace)
  );
}

/** Gives the signed manifest as the API server would store it. Without the right to ask, it is compared as it is. */
function dryRun(signed: Resource, namespace: string | undefined, scope: Scope): Json | undefined {
  const { group, version, resource } = scope.admission.resource;
  const home =
    scope.admission.namespace && resource !== 'namespaces' ? namespace || DEFAULT_DRY_RUN_NAMESPACE : undefined;
  const path = `${group ? `/apis/${group}` : '/api'}/${version}${home ? `/namespaces/${encodeURIComponent(home)}` : ''}/${resource}`;
  const metadata = { ...signed.metadata, ...(home && { namespace: home }) };
  try {
    return scope.client.apiCall({ method: 'POST', path: `${path}?dryRun=All`, body: { ...signed, metadata } });
  } catch (error) {
    faultOf(error);
    return undefined;
  }
}
