// Results end up in denials, Events, reports and logs, whose readers may not read what a rule looked up. This file
// decides what a result may say. It goes by what the rule read, and never searches a message for known values, since
// an expression can cut, decode or rearrange them.
import { messageOf } from '../values/errors.ts';
import type { Outcome } from './outcome.ts';
import type { Reads } from './reads.ts';
import type { Rule, Scope } from './rule.ts';

/** Stands in a message for a variable that may hold Secret data. */
export const WITHHELD = '[withheld]';

const BECAUSE = 'the details are withheld, because they may quote';

/** Whether the running rule has read Secret data so far, from a lookup, from the request, or where a mutation put it. */
export function hasReadSecret(scope: Scope): boolean {
  // A trace of files is for the person who gave those files.
  if (scope.trace && scope.ports.isPartial) return false;
  if (scope.lookups.exposure === 'secret') return true;
  const { rule } = scope;
  // A patch can test, move and copy any field without an expression.
  return rule.phase === 'mutate' ? isSecret(scope) || scope.holdsSecretData : reachesSecretData(rule.reads, scope);
}

/** Whether these reads of the request may include Secret data. */
export function reachesSecretData({ secretData, content }: Reads, scope: Scope): boolean {
  return (secretData && isSecret(scope)) || (content && scope.holdsSecretData);
}

/** A mutation that changed nothing counts too, since an earlier call of the webhook may have made its change. */
export function mayHaveWrittenSecret({ phase, reads }: Rule, { sensitive, status }: Outcome, scope: Scope): boolean {
  if (phase !== 'mutate' || !sensitive || status === 'error') return false;
  // Every mutation of a Secret is sensitive, even one that only adds a fixed label.
  return !isSecret(scope) || canCopySecret(reads, scope) || reads.services.size > 0;
}

/** Whether the text of a mutate rule shows a way to take Secret data and write it somewhere else. */
export function canCopySecret({ secretLookups, secretData, jsonPatch }: Reads, scope: Pick<Scope, 'kind'>): boolean {
  return secretLookups || (isSecret(scope) && (secretData || jsonPatch));
}

export function isSecret({ kind }: Pick<Scope, 'kind'>): boolean {
  return kind.kind === 'Secret' && kind.group === '';
}

/** The message of an error, unless the rule has read something that an error must not quote. */
export function describeFault(message: string, scope: Scope): string {
  if (hasReadSecret(scope)) return `${BECAUSE} Secret data`;
  if (scope.lookups.exposure !== 'response') return message;
  const { ports, request, rule, trace } = scope;
  const isFromFiles = ports.isPartial && (trace || (!request.trigger && !rule.reads.services.has('http')));
  return isFromFiles ? message : `${BECAUSE} a service's response, a global context entry or an attestation`;
}

/**
 * The outcome as it may leave the engine. A policy's own messages have already left out their unsafe variables.
 * The resources that it holds for a controller to write stay whole.
 */
export function disclose(outcome: Outcome, scope: Scope): Outcome {
  const { status, message, violations, generated, target } = outcome;
  const isFault = status === 'error' || outcome.isFault;
  if (!hasReadSecret(scope)) {
    if (isFault) return { ...outcome, message: describeFault(message, scope) };
    const writesSecret =
      target?.before.kind === 'Secret' || generated?.some(({ resource }) => resource.kind === 'Secret');
    return writesSecret ? { ...outcome, sensitive: true } : outcome;
  }
  // A skip starts with its cause in fixed words, and the values that were compared follow a colon.
  const cause = status === 'skip' && !outcome.exceptions ? message.replace(/:.*/s, '') : message;
  return {
    ...outcome,
    sensitive: true,
    message: isFault ? describeFault(message, scope) : cause,
    violations: violations?.map(({ path }) => ({ path, found: WITHHELD, wanted: WITHHELD })),
  };
}

/** The API server's refusals that quote no field of a resource, once its name and namespace are left out. */
const SAFE_REFUSAL =
  /^(\S+)(?: "[^"]*")? (is forbidden: User "[^"]*" cannot [\w -]+ resource "[^"]*" in API group "[^"]*"|not found$|already exists$)/;

/**
 * What may be said of a failed write of an outcome's resource. The API server quotes the values that it refuses, and a
 * rule may have taken even the name from a Secret.
 */
export function describeWriteError(error: unknown, { sensitive }: Pick<Outcome, 'sensitive'>): string {
  const message = messageOf(error);
  const { status, reason } = error as { status?: number; reason?: string };
  if (!sensitive || status === undefined) return message;
  const [, resource, cause] = SAFE_REFUSAL.exec(message) ?? [];
  if (cause) return `${resource} ${WITHHELD} ${cause}`;
  return `the API server answered ${[status, reason].filter(Boolean).join(' ')}: ${BECAUSE} Secret data`;
}
