// Translates a `verifyImages` rule into ImageValidatingPolicies.
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import type { Attestor, AttestorSet, ImageVerification } from '../../policy/types.ts';
import { oneKeyEach } from '../../rules/classic/verify-images/attestors.ts';
import { modernized } from '../../rules/classic/verify-images/entry.ts';
import type { JsonObject, JsonPath } from '../../values/json.ts';
import { and, binary, choose, FALSE, isTrue, macro } from '../cel/logic.ts';
import { CelPrinter } from '../cel/print.ts';
import { call, type Cel, concat, list, literal, local, name, named, select } from '../cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  withoutUnset,
  settingsOf,
  writeExceptions,
  type WrittenPolicy,
} from '../manifest.ts';
import { translateSelection } from '../match/selection.ts';
import { spellValue } from '../query/compose.ts';
import { translateText } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { translateConditions } from '../rule/conditions.ts';
import type { Environment } from '../rule/environment.ts';
import { exemptionsOf } from '../rule/exceptions.ts';
import { translatePreconditions } from '../rule/preconditions.ts';
import { environmentOf, type ConversionSettings, objectName, type Unit } from '../rule/unit.ts';
import type { ValidationEntry } from '../validate/checks.ts';
import { validationFields } from '../validate/write.ts';
import { InputShape } from '../value/shape.ts';
import { computed } from '../value/value.ts';
import { holdsVariable, translateAttestor } from './attestors.ts';
import { CONTAINER_LISTS, selectImages } from './selection.ts';

/** The self-check never verifies a signature, so any text in the form of a key will do. */
const SAMPLE_KEY = '-----BEGIN PUBLIC KEY-----\nsample\n-----END PUBLIC KEY-----';

/** Writes one policy for each entry, since each has its own images. */
export function translateImages(
  unit: Unit,
  entries: readonly ImageVerification[],
  settings: ConversionSettings,
): WrittenPolicy[] {
  const { env: outer, matchedKinds } = environmentOf(unit, ['CREATE', 'UPDATE'], settings);
  if (unit.rule.imageExtractors || !outer.matched.every(({ kind }) => podTemplatePath(kind)))
    refuse('images outside Pods and their controllers, which a CEL policy does not pin to their digests', unit.path);
  if (unit.policy.spec.validationFailureActionOverrides?.length)
    refuse('action overrides for images', ['spec', 'validationFailureActionOverrides']);
  const { constraints, conditions } = translateSelection(unit.rule, matchedKinds, unit.path, outer);
  const { env, conditions: preconditions } = translatePreconditions(unit, outer);
  const stated = entries.flatMap(({ failureAction }) => failureAction ?? []);
  const enforces = (stated.length > 0 ? stated : [unit.policy.spec.validationFailureAction ?? '']).some(
    (action) => action.toLowerCase() === 'enforce',
  );
  return entries.map((entry, index) => {
    const path = [...unit.path, 'verifyImages', index];
    const printer = new CelPrinter();
    const { checks, fields } = at(path, () => translateEntry(modernized(entry), path, env, printer));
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
        ...fields,
        ...validationFields(
          { constraints, conditions: [...conditions, ...preconditions], checks, annotations: [] },
          printer,
        ),
      },
    );
    return { env, resources: [policy, ...writeExceptions(exemptionsOf(unit, settings.exceptions, env), policy, unit)] };
  });
}

function translateEntry(
  entry: ImageVerification,
  path: JsonPath,
  env: Environment,
  printer: CelPrinter,
): { checks: ValidationEntry[]; fields: JsonObject } {
  const { attestations = [], attestors: signers = [] } = entry;
  if (entry.validate || entry.cosignOCI11) refuse('validate or cosignOCI11 in verifyImages, which the CEL kind lacks');
  if (signers.length + attestations.length === 0) refuse('an entry with no attestor, which only handles digests');
  if (holdsVariable([entry.imageRegistryCredentials ?? null, ...attestations.map(({ type = '' }) => type)]))
    refuse('a variable in registry credentials or in the type of an attestation');
  const [attestors, image] = [[] as JsonObject[], local('ref')];
  const { references, isChecked } = selectImages(entry, image, env);
  const express = (template: string): string => {
    const value = translateText(template, env);
    value.shapes?.forEach((shape) => shape.add([SAMPLE_KEY]));
    return printer.print(spellValue(value, env));
  };
  const declare = (attestor: Attestor): Cel => {
    const signer = `signer${attestors.length + 1}`;
    attestors.push({ name: signer, ...translateAttestor(attestor, entry, express) });
    return select(name('attestors'), signer);
  };
  const satisfies = ({ entries: written = [], count }: AttestorSet, verify: (signers: Cel) => Cel): Cel => {
    const entries = written.flatMap((each) => (holdsVariable(each.keys?.publicKeys) ? each : oneKeyEach(each)));
    const plain = entries.filter(({ attestor }) => !attestor);
    const nested = entries.flatMap(({ attestor, annotations, repository }) => {
      if (attestor && (annotations || repository)) refuse('annotations or a repository on a nested set of attestors');
      return attestor ? choose(satisfies(attestor, verify), literal(1), literal(0)) : [];
    });
    const [first = literal(0), ...rest] = [...(plain.length > 0 ? [verify(list(plain.map(declare)))] : []), ...nested];
    const passed = rest.reduce((sum, each) => binary(sum, '+', each), first);
    return binary(passed, '>=', literal(Math.max(count ?? entries.length, 1)));
  };
  const isSigned = (sets: readonly AttestorSet[], verify: (signers: Cel) => Cel): Cel =>
    and(...sets.map((set) => satisfies(set, verify)));
  const all = named(
    'allImages',
    concat(
      CONTAINER_LISTS.map((key) => select(name('images'), key)),
      [],
    ),
  );
  const forEach = (holds: Cel, message: string): ValidationEntry => ({
    holds: macro(isTrue(isChecked) ? all : macro(all, 'filter', image, isChecked), 'all', image, holds),
    message: literal(message),
  });
  const signed = isSigned(signers, (each) => call('verifyImageSignatures', image, each));
  const attested = attestations.map((attestation, index) => {
    const [statement, type] = [
      select(name('attestations'), `statement${index + 1}`),
      attestation.type || attestation.predicateType,
    ];
    if (!attestation.attestors?.length) refuse('an attestation that anyone may have signed');
    const shape = env.readings.lookups.get('predicate') ?? new InputShape();
    env.readings.lookups.set('predicate', shape);
    const payload = call('extractPayload', image, statement);
    const predicate = {
      ...computed(entry.type === 'Notary' ? payload : select(payload, 'predicate')),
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
    fields: withoutUnset({
      validationConfigurations: withoutUnset({
        mutateDigest: entry.mutateDigest,
        verifyDigest: entry.verifyDigest,
        // `required` would refuse a skipped image. The validations themselves require all the others to be signed.
        required: isTrue(isChecked) && entry.required,
      }),
      matchImageReferences: references,
      attestors,
      attestations: statements,
    }),
  };
}
