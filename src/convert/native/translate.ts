// Gives the native form of a stored policy of either language, for the server to install in its place.
import { compile } from '../../engine/compile.ts';
import { builtinSchema } from '../../kube/builtin.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { isError } from '../../policy/document.ts';
import { dropNulls } from '../../policy/drop-nulls.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import type { CelException, MutatingPolicy, ValidatingPolicy } from '../../policy/types.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import { NATIVE_ANNOTATION } from '../../rules/native-request.ts';
import type { Exception, Policy } from '../../runtime/rule.ts';
import { convertPolicy } from '../convert.ts';
import { Refusal, refuse } from '../refusal.ts';
import { nativeMutation, nativeValidation } from './cel-kinds.ts';
import { whyKyvernoWouldNotGenerate } from './kyverno-limits.ts';
import type { NativeKind } from './pair.ts';

export interface NativeSources {
  readonly policy: Policy;
  /** The exceptions that name the policy and are in force. */
  readonly exceptions: readonly Exception[];
  readonly discovery: Discovery;
}

export function nativeKindOf({ kind }: Policy): NativeKind {
  return kind === 'MutatingPolicy' ? 'MutatingAdmissionPolicy' : 'ValidatingAdmissionPolicy';
}

/** Each native policy is followed by its binding. Throws a Refusal if any part has no native form. */
export function translateToNative(sources: NativeSources): readonly Resource[] {
  checkNativeSources(sources);
  return sources.policy.language === 'classic' ? translateClassic(sources) : copyCelKind(sources);
}

/** Throws the Refusals that need no translation. */
export function checkNativeSources({ policy, exceptions }: NativeSources): void {
  if (policy.rules.some((rule) => rule.broken)) refuse('the policy is invalid');
  if (policy.namespace) refuse('a namespaced policy cannot own a cluster-wide one');
  if (!policy.admission || policy.payloadMode) refuse('the policy is not for admission');
  const temporary = exceptions.find(({ expiresAt }) => expiresAt !== undefined);
  if (temporary) refuse(`cannot convert the exception ${temporary.key}, since the API server would not let it expire`);
  const beyond = policy.asksForNative === 'annotation' ? undefined : whyKyvernoWouldNotGenerate(policy, exceptions);
  if (beyond) refuse(`a policy with ${beyond} needs the annotation ${NATIVE_ANNOTATION}: "true"`);
}

function translateClassic({ policy, exceptions, discovery }: NativeSources): readonly Resource[] {
  const other = policy.rules.find(({ phase }) => phase !== 'validate');
  if (other) refuse(`the rule ${other.name} does not only validate`);
  const { resources, diagnostics, translations } = convertPolicy(policy.document, {
    to: 'native',
    exceptions: exceptions.map(({ document }) => document),
    catalog: { discovery, schemaOf: builtinSchema },
    check: policy.asksForNative === 'annotation',
  });
  const fault = diagnostics.find(isError);
  if (fault) refuse(summarizeDiagnostic(fault));
  const unknown = translations.flatMap(({ env }) => env.matched).find(({ row, kind }) => !row && kind !== '*');
  return unknown ? refuse(`the cluster serves no kind ${unknown.kind}`) : resources;
}

function copyCelKind({ policy, exceptions, discovery }: NativeSources): readonly Resource[] {
  const value = dropNulls(policy.document.value);
  const excepted = exceptions.map(({ document }) => dropNulls(document.value) as CelException);
  const kind = nativeKindOf(policy);
  const { version } = discovery.findKind({ group: NATIVE_GROUP, kind }) ?? refuse(`the cluster does not serve ${kind}`);
  const resources = explaining(() =>
    kind === 'ValidatingAdmissionPolicy'
      ? nativeValidation(value as ValidatingPolicy, excepted)
      : nativeMutation(value as MutatingPolicy, excepted, version),
  );
  const { diagnostics } = compile(resources.map((each) => ({ value: each })));
  const fault = diagnostics.find(isError);
  return fault ? refuse(`it uses what only Kyverno's CEL has: ${fault.message}`) : resources;
}

/** A converter's refusal names only the construct. */
export function explaining<T>(convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    if (error instanceof Refusal) error.message = `cannot convert ${error.message}`;
    throw error;
  }
}
