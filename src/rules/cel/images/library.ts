import { Handle, type Activation, type Library, type Value } from '../../../cel/index.ts';
import type { ImageAttestation } from '../../../policy/types.ts';
import { describeImage } from '../../../kube/image-info.ts';
import type { ImageRefusal } from '../../../runtime/image-ports.ts';
import { mapConcurrently, Suspension } from '../../../runtime/lookups.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { JsonObject } from '../../../values/json.ts';
import { explained, faultOf } from '../faults.ts';
import { celImageData } from '../libraries/image-data.ts';
import { isRefusal, Registry } from '../../classic/verify-images/registry.ts';
import { repositoryOf } from '../../classic/verify-images/verify-image.ts';
import type { ImageInputs } from './inputs.ts';
import { VerifiedImages } from './verified-images.ts';
import type { CompiledAttestor } from './signers.ts';
import { newestOf } from './statement-time.ts';
import { meter, UNITS_BETWEEN_CHECKS } from '../../../values/meter.ts';

export const ATTESTOR_TYPE = 'imageverify.Attestor';

/** The names that `cosign attest --type` takes. */
const PREDICATE_TYPES = new Map([
  ['custom', 'https://cosign.sigstore.dev/attestation/v1'],
  ['vuln', 'https://cosign.sigstore.dev/attestation/vuln/v1'],
  ['slsaprovenance', 'https://slsa.dev/provenance/v0.2'],
  ['slsaprovenance02', 'https://slsa.dev/provenance/v0.2'],
  ['slsaprovenance1', 'https://slsa.dev/provenance/v1'],
  ['spdx', 'https://spdx.dev/Document'],
  ['spdxjson', 'https://spdx.dev/Document'],
  ['cyclonedx', 'https://cyclonedx.org/bom'],
  ['link', 'https://in-toto.io/Link/v1'],
  ['openvex', 'https://openvex.dev/ns'],
]);

type ImageRun = Activation<ImageInputs>;

export const imageVerifyLibrary: Library = {
  variables: {
    images: 'map(string, list(string))',
    attestors: 'map(string, dyn)',
    attestations: 'map(string, string)',
  },
  hostFunctions: {
    'verifyImageSignatures(string, list(dyn)): int': (run: ImageRun, image: string, attestors: Value[]) =>
      countSigners(run, image, attestors, undefined),
    'verifyAttestationSignatures(string, string, list(dyn)): int': (
      run: ImageRun,
      image: string,
      name: string,
      attestors: Value[],
    ) => countSigners(run, image, attestors, attestationOf(run, name)),
    'extractPayload(string, string): dyn': extractPayload,
    'getImageData(string): dyn': getImageData,
  },
};

function countSigners(
  run: ImageRun,
  image: string,
  attestors: Value[],
  attestation: ImageAttestation | undefined,
): number {
  const { scope, declared, payloads } = run.host;
  if (!declared.selects(image, scope)) return 0;
  const ask = (one: string): (JsonObject[] | undefined)[] =>
    mapConcurrently(attestors, (attestor) => statementsBy(run, one, attestor, attestation));
  const verified = withOthersStarted(run, image, ask).filter((statements) => statements !== undefined);
  if (attestors.length > 0) VerifiedImages.of(scope).record(scope, image, verified.length > 0);
  if (attestation) {
    const statement = newestOf(verified.flatMap((statements) => statements.slice(-1)));
    const payload = attestation.referrer ? statement?.predicate : statement;
    if (payload !== undefined) payloads.set(`${attestation.name} ${image}`, payload);
  }
  return verified.length;
}

/** A loop asks about one image at a time. When one has to wait, the same question is put for the others meanwhile. */
function withOthersStarted<T>({ host }: ImageRun, image: string, ask: (image: string) => T): T {
  try {
    return ask(image);
  } catch (error) {
    if (!(error instanceof Suspension)) throw error;
    for (const other of new Set(Object.values(host.images).flat())) {
      try {
        ask(other);
      } catch (later) {
        // The lookup keeps its answer or its fault for when the policy asks.
        if (!(later instanceof Suspension)) faultOf(later);
        // The host's interruption is a Suspension too. Its check throws that again, and so ends the loop.
        meter(UNITS_BETWEEN_CHECKS);
      }
    }
    throw error;
  }
}

function statementsBy(
  run: ImageRun,
  image: string,
  value: Value,
  attestation: ImageAttestation | undefined,
): JsonObject[] | undefined {
  if (!(value instanceof Handle) || value.typeName !== ATTESTOR_TYPE) {
    throw new EvaluationError('an attestor must be one of the policy, as in attestors.NAME');
  }
  const { scope, declared } = run.host;
  const attestor = value.value as unknown as CompiledAttestor;
  const signer = attestor.signer(run);
  if (isRefusal(signer)) return undefined;
  if (attestation && !(signer.scheme === 'notary' ? attestation.referrer : attestation.intoto)) {
    throw new EvaluationError(
      `attestation ${attestation.name}: cosign verifies only intoto, and notary only a referrer`,
    );
  }
  const { credentials } = declared;
  const secrets = [...(credentials?.secrets ?? []), ...attestor.secrets];
  const reference = pinned(run, image);
  if (reference === undefined) return undefined;
  const answer = new Registry(scope, { ...credentials, secrets }).verify({
    reference,
    signer,
    attestation: attestation && typeOf(attestation),
  });
  return isRefusal(answer) ? noteRefusal(run, answer) : answer.statements;
}

function noteRefusal({ host }: ImageRun, { refused, accessDenied }: ImageRefusal): undefined {
  if (accessDenied) host.accessProblems.add(refused);
}

/** Gives undefined for an image that the registry denies having, which nobody has signed. */
function pinned(run: ImageRun, image: string): string | undefined {
  const { scope, declared } = run.host;
  const info = describeImage(image, declared.settings);
  if (info.digest) return info.reference;
  const resolved = explained('failed to get imagedata', () =>
    new Registry(scope, declared.credentials).resolve(info.reference),
  );
  return isRefusal(resolved) ? noteRefusal(run, resolved) : `${repositoryOf(info)}@${resolved.digest}`;
}

/** A payload must have been verified. Only a policy that names no signer at all reads a referrer as it is. */
function extractPayload(run: ImageRun, image: string, name: string): Value {
  const { scope, declared, payloads } = run.host;
  const attestation = attestationOf(run, name);
  const key = `${name} ${image}`;
  const verified = payloads.get(key);
  if (verified !== undefined || attestation.referrer) scope.lookups.expose('response');
  if (verified !== undefined) return verified;
  if (!attestation.referrer || Object.keys(declared.attestors).length > 0) {
    throw new EvaluationError(`failed to get payload: attestation ${name} of ${image} has not been verified`);
  }
  const reference = pinned(run, image);
  const answer = reference
    ? new Registry(scope, declared.credentials).verify({
        reference,
        signer: { scheme: 'unsigned' },
        attestation: typeOf(attestation),
      })
    : { refused: `${image} was not found` };
  if (isRefusal(answer)) throw new EvaluationError(`failed to get payload: ${answer.refused}`);
  return answer.statements.at(-1)?.predicate ?? null;
}

function getImageData({ host: { scope, declared } }: ImageRun, reference: string): Value {
  return explained('failed to get imagedata', () =>
    celImageData(scope.client.imageData({ reference, credentials: declared.credentials })),
  );
}

function attestationOf({ host }: ImageRun, name: string): ImageAttestation {
  const attestation = host.declared.attestations.get(name);
  if (!attestation) throw new EvaluationError(`attestation not found in policy: ${name}`);
  return attestation;
}

function typeOf({ intoto, referrer }: ImageAttestation): string {
  return intoto ? (PREDICATE_TYPES.get(intoto.type) ?? intoto.type) : (referrer?.type ?? '');
}
