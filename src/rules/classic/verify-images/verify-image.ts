import { joinMessages } from '../conditions/conditions.ts';
import type { Signer, VerifyQuery } from '../../../runtime/image-ports.ts';
import type { ImageInfo } from '../../../kube/image-info.ts';
import { MissingKeyError } from '../../../jmespath/compile.ts';
import { describeFault } from '../../../runtime/disclosure.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import { Context } from '../variables/context.ts';
import { isObject, own, type Json, type JsonObject } from '../../../values/json.ts';
import { faultOf } from '../../cel/faults.ts';
import { failed, PASSED, tallySet, worstOf, type AttestorResult } from './attestors.ts';
import type { Requirements, ImageRule } from './entry.ts';
import { isRefusal, Registry } from './registry.ts';

interface ImageVerdict {
  readonly status: AttestorResult['status'];
  readonly message: string;
  /** The digest that was verified. */
  readonly digest?: string;
}

export function repositoryOf({ registry, path }: Pick<ImageInfo, 'registry' | 'path'>): string {
  return registry ? `${registry}/${path}` : path;
}

/** Resolves the tag once, and holds that one digest to everything that the entry demands. */
export function verifyImage(entry: ImageRule, info: ImageInfo, context: Context): ImageVerdict {
  const unverified = (status: AttestorResult['status'], cause: string): ImageVerdict => ({
    status,
    message: `failed to verify image ${info.reference}: ${cause}`,
  });
  try {
    const requirements = entry.requirements(context);
    const registry = new Registry(context.scope, requirements.credentials);
    const resolved = info.digest ? { digest: info.digest } : registry.resolve(info.reference);
    if (isRefusal(resolved)) return unverified('fail', resolved.refused);
    const reference = `${repositoryOf(info)}@${resolved.digest}`;
    const withImage = context.with('image', { registry: '', tag: '', ...info, ...resolved });
    const judge = (cache: VerifyQuery['cache']): AttestorResult =>
      new ImageCheck(entry, requirements, withImage, reference, (question) =>
        registry.verify({ ...question, reference, cache }),
      ).run();
    // If the cached signers already meet the count, the registry is not asked about the others.
    const cached = entry.useCache ? judge('only') : undefined;
    const { status, reasons } = cached?.status === 'pass' ? cached : judge(entry.useCache ? 'use' : 'bypass');
    if (status !== 'pass') return unverified(status, reasons.join('; '));
    return { status, message: passMessage(entry, requirements, info.reference, reference, context), ...resolved };
  } catch (error) {
    return unverified('error', faultOf(error));
  }
}

function passMessage(
  entry: ImageRule,
  requirements: Requirements,
  written: string,
  pinned: string,
  { scope }: Context,
): string {
  if (entry.denial) return `verifyImages validation is passed in ${scope.rule.name} rule`;
  return requirements.attestations.length > 0
    ? `verified image attestations for ${pinned}`
    : `verified image signatures for ${written}`;
}

type Ask = (question: Pick<VerifyQuery, 'signer' | 'attestation'>) => ReturnType<Registry['verify']>;

class ImageCheck {
  readonly #entry: ImageRule;
  readonly #requirements: Requirements;
  readonly #context: Context;
  readonly #reference: string;
  readonly #ask: Ask;
  /** The predicate of each named attestation, for `validate`. */
  readonly #named = new Map<string, Json>();

  constructor(entry: ImageRule, requirements: Requirements, context: Context, reference: string, ask: Ask) {
    this.#entry = entry;
    this.#requirements = requirements;
    this.#context = context;
    this.#reference = reference;
    this.#ask = ask;
  }

  run(): AttestorResult {
    const { attestors, attestations, inherited } = this.#requirements;
    const { scope } = this.#context;
    const signatures = attestors.map(
      (set, index) => (): AttestorResult =>
        tallySet(set, `.attestors[${index}]`, inherited, scope, (signer) => {
          const answer = this.#ask({ signer });
          return isRefusal(answer) ? failed(answer.refused) : PASSED;
        }),
    );
    const statements = attestations.flatMap((attestation, index) =>
      attestation.attestors.map((set, at) => (): AttestorResult => {
        const path = `.attestations[${index}].attestors[${at}]`;
        const tally = tallySet(set, path, inherited, scope, (signer) => this.#attested(attestation, index, signer));
        const counts = `verifiedCount: ${tally.passed}, requiredCount: ${tally.required}`;
        return {
          ...tally,
          reasons: [`image attestations verification failed, ${counts}, error: ${tally.reasons.join('; ')}`],
        };
      }),
    );
    return worstOf(mapConcurrently([...signatures, ...statements], (judge) => judge())) ?? this.#validated();
  }

  #attested({ type, name }: Requirements['attestations'][number], index: number, signer: Signer): AttestorResult {
    const answer = this.#ask({ signer, attestation: type });
    if (isRefusal(answer)) return failed(answer.refused);
    for (const { predicate = null } of answer.statements) {
      const objection = this.#objectionTo(predicate, index, name);
      if (objection !== undefined) {
        return failed(`attestation checks failed for ${this.#reference} and predicate ${type}: ${objection}`);
      }
    }
    if (name && !this.#named.has(name)) this.#named.set(name, answer.statements.at(-1)?.predicate ?? null);
    return PASSED;
  }

  /** A condition that cannot be evaluated is not met: a predicate that lacks the field must not get through. */
  #objectionTo(predicate: Json, index: number, name: string | undefined): string | undefined {
    const outer = name ? this.#context.with(name, predicate) : this.#context;
    const context = new PredicateContext(outer, isObject(predicate) ? predicate : {});
    try {
      for (const condition of this.#entry.conditions[index] ?? []) {
        const { held, messages } = condition(context);
        if (!held) return joinMessages(messages, context);
      }
      return undefined;
    } catch (error) {
      return this.#describe(error);
    }
  }

  /** The error of a condition may quote the attestation, unless it only names a key that is missing. */
  #describe(error: unknown): string {
    const { scope } = this.#context;
    if (!(error instanceof MissingKeyError)) scope.lookups.expose('response');
    return describeFault(faultOf(error), scope);
  }

  #validated(): AttestorResult {
    let denial: string | undefined;
    try {
      denial = this.#entry.denial?.(
        [...this.#named].reduce((outer, [name, value]) => outer.with(name, value), this.#context),
      );
    } catch (error) {
      denial = `failed to check deny conditions: ${this.#describe(error)}`;
    }
    return denial === undefined ? PASSED : failed(`validation in verifyImages failed: ${denial}`);
  }
}

/** Offers the fields of a predicate as variables. They cannot stand in for `request` or for the rule's own variables. */
class PredicateContext extends Context {
  readonly #outer: Context;
  readonly #predicate: JsonObject;

  constructor(outer: Context, predicate: JsonObject) {
    super(outer.scope);
    this.#outer = outer;
    this.#predicate = predicate;
  }

  get(name: string): Json | undefined {
    const field = own(this.#predicate, name);
    // `image` is a likely field of a predicate, and a condition on it means that one.
    if (name === 'image' && field !== undefined) return field;
    return this.#outer.get(name) ?? field;
  }

  given(name: string): Json | undefined {
    return this.#outer.given(name);
  }

  names(): string[] {
    return [...this.#outer.names(), ...Object.keys(this.#predicate)];
  }
}
