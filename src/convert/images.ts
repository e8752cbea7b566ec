// `verifyImages` as an ImageValidatingPolicy.
import { podTemplatePath } from '../kube/pod-controllers.ts';
import type { Attestor, AttestorSet, ImageVerification } from '../policy/types.ts';
import { hasVariables } from '../rules/classic/variables/syntax.ts';
import type { JsonObject, JsonPath } from '../values/json.ts';
import { translateAttestor } from './attestors.ts';
import { and, binary, FALSE, isTrue, macro } from './cel/logic.ts';
import { call, type Cel, concat, list, literal, local, name, named, select as selectField } from './cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  present,
  settingsOf,
  writeExceptions,
  type Written,
} from './manifest.ts';
import { select } from './match/selection.ts';
import { at, refuse } from './refusal.ts';
import { translateConditions } from './rule/conditions.ts';
import type { Environment } from './rule/environment.ts';
import { exemptionsOf } from './rule/exceptions.ts';
import { openGate } from './rule/gate.ts';
import { podOf } from './rule/request.ts';
import { environmentOf, type Job, objectName, type Unit } from './rule/unit.ts';
import type { Check } from './validate/checks.ts';
import { validationFields } from './validate/write.ts';
import { fieldAt, itemsOf } from './value/sequence.ts';
import { Shape, spellWildcard } from './value/shape.ts';
import { computed, field } from './value/value.ts';

const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** One policy for each entry, since each has its own images. */
export function translateImages(unit: Unit, entries: readonly ImageVerification[], job: Job): Written[] {
  const { env: outer, reaches } = environmentOf(unit, ['CREATE', 'UPDATE'], job);
  if (unit.rule.imageExtractors || !outer.matched.every(({ kind }) => podTemplatePath(kind)))
    refuse('images outside Pods and their controllers', unit.path);
  if (unit.policy.spec.validationFailureActionOverrides?.length)
    refuse('action overrides for images', ['spec', 'validationFailureActionOverrides']);
  const { constraints, conditions } = select(unit.rule, reaches, unit.path, outer);
  const { env, conditions: gate } = openGate(unit, outer);
  const stated = entries.flatMap(({ failureAction }) => failureAction ?? []);
  const enforces = (stated.length > 0 ? stated : [unit.policy.spec.validationFailureAction ?? '']).some(
    (action) => action.toLowerCase() === 'enforce',
  );
  return entries.map((entry, index) => {
    const path = [...unit.path, 'verifyImages', index];
    const { checks, fields } = at(path, () => translateEntry(entry, path, env));
    const { mutateDigest, verifyDigest, required } = entry;
    const policy = kyvernoPolicy(
      'ImageValidatingPolicy',
      unit.policy,
      entries.length > 1 ? objectName(unit.name, String(index + 1)) : unit.name,
      env.namespace,
      {
        validationActions: [enforces ? 'Deny' : 'Audit'],
        failurePolicy: failurePolicyOf(unit.policy),
        ...settingsOf(unit.policy),
        autogen: NO_AUTOGEN,
        credentials: entry.imageRegistryCredentials,
        validationConfigurations: present({ mutateDigest, verifyDigest, required }),
        ...fields,
        ...validationFields({ constraints, conditions: [...conditions, ...gate], checks, annotations: [] }),
      },
    );
    return { env, resources: [policy, ...writeExceptions(exemptionsOf(unit, job.exceptions, env), policy, unit)] };
  });
}

function translateEntry(
  entry: ImageVerification,
  path: JsonPath,
  env: Environment,
): { checks: Check[]; fields: JsonObject } {
  const { imageReferences = [], skipImageReferences = [], attestations = [], attestors: signers = [], ...rest } = entry;
  if (
    hasVariables(
      JSON.stringify([imageReferences, skipImageReferences, signers, rest, attestations.map((each) => each.attestors)]),
    )
  )
    refuse('a variable among images or attestors');
  if (entry.image || entry.key || entry.issuer) refuse('the older fields image, key and issuer');
  if (entry.validate || entry.cosignOCI11) refuse('validate or cosignOCI11 in verifyImages');
  if (skipImageReferences.length > 0 || imageReferences.some((pattern) => /[[\]{}\\]/.test(pattern)))
    refuse('skipImageReferences, or a bracket in an image pattern');
  if (signers.length + attestations.length === 0) refuse('an entry with no attestor, which only handles digests');
  for (const key of CONTAINER_LISTS) {
    const { shapes } = field(itemsOf(fieldAt(podOf(env, 'object'), ['spec', key])).item, 'image');
    shapes?.forEach((shape) =>
      shape.add(imageReferences.flatMap((pattern) => [spellWildcard(pattern), pattern.replaceAll('*', 'ab')])),
    );
  }
  const [attestors, image] = [[] as JsonObject[], local('ref')];
  const declare = (attestor: Attestor): Cel => {
    const signer = `signer${attestors.length + 1}`;
    attestors.push({ name: signer, ...translateAttestor(attestor, entry) });
    return selectField(name('attestors'), signer);
  };
  const isSigned = (sets: readonly AttestorSet[], verify: (signers: Cel) => Cel): Cel =>
    and(
      ...sets.map(({ entries = [], count }) => {
        if (entries.some(({ attestor }) => attestor)) refuse('a nested set of attestors');
        return binary(verify(list(entries.map(declare))), '>=', literal(count ?? entries.length));
      }),
    );
  const all = named(
    'allImages',
    concat(
      CONTAINER_LISTS.map((key) => selectField(name('images'), key)),
      [],
    ),
  );
  const forEach = (holds: Cel, message: string): Check => ({
    holds: macro(all, 'all', image, holds),
    message: literal(message),
  });
  const signed = isSigned(signers, (each) => call('verifyImageSignatures', image, each));
  const attested = attestations.map((attestation, index) => {
    const [statement, type] = [
      selectField(name('attestations'), `statement${index + 1}`),
      attestation.type || attestation.predicateType,
    ];
    if (!attestation.attestors?.length) refuse('an attestation that anyone may have signed');
    const shape = env.readings.lookups.get('predicate') ?? new Shape();
    env.readings.lookups.set('predicate', shape);
    const payload = call('extractPayload', image, statement);
    const predicate = {
      ...computed(entry.type === 'Notary' ? payload : selectField(payload, 'predicate')),
      shapes: [shape],
    };
    const holds = (attestation.conditions ?? []).map((group, place) =>
      translateConditions(
        group,
        [...path, 'attestations', index, 'conditions', place],
        { ...env, outermost: predicate },
        true,
      ),
    );
    const verified = isSigned(attestation.attestors, (each) =>
      call('verifyAttestationSignatures', image, statement, each),
    );
    // The payload can be read only once it is verified, so the order is spelt out.
    return forEach(
      holds.length > 0 ? { op: '?:', test: verified, yes: and(...holds), no: FALSE } : verified,
      `an image lacks a valid attestation of type ${type}`,
    );
  });
  const statements = attestations.map((each, index) => ({
    name: `statement${index + 1}`,
    [entry.type === 'Notary' ? 'referrer' : 'intoto']: { type: each.type || each.predicateType || '' },
  }));
  return {
    checks: [...(isTrue(signed) ? [] : [forEach(signed, 'an image lacks a valid signature')]), ...attested],
    fields: present({
      matchImageReferences: imageReferences.map((glob) => ({ glob })),
      attestors,
      attestations: statements,
    }),
  };
}
