// A set of policies as the prover sees it: each rule gives a formula for the requests that it fails.
import { compile } from '../engine/compile.ts';
import type { Evaluation, PolicyRule, Result } from '../engine/evaluation.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { Document } from '../policy/document.ts';
import type { Policy, Target } from '../runtime/rule.ts';
import { formatJson } from '../values/json/text.ts';
import { nativeOutcome, validatingOutcome } from './cel/rule.ts';
import { namespaceOf } from './classic/match.ts';
import { classicOutcome } from './classic/rule.ts';
import { and, any, choice, FALSE, or, TRUE } from './logic/formula.ts';
import { naming, Unsupported } from './logic/place.ts';
import { equalTexts } from './logic/text.ts';
import type { Cases, Formula, Place, Probe } from './logic/types.ts';
import { choose, constant, ERROR, is, isError, known } from './logic/value.ts';
import { isForNamespace, type UnknownRequest } from './requests/request.ts';
import { covers } from './requests/served-kinds.ts';

const OTHER_PHASES: Readonly<Record<string, string>> = {
  mutate: 'a mutation',
  mutateExisting: 'a mutation',
  verifyImages: 'image verification',
  generate: 'generation',
  cleanup: 'cleanup',
};

export class Policies {
  readonly documents: readonly Document[];
  readonly set: PolicySet;
  /** The rules that judge admission requests. */
  readonly rules: readonly PolicyRule[];
  /** The rules that the prover has no translation for. */
  readonly others: readonly Place[];

  constructor(documents: readonly Document[], trace = false) {
    this.documents = documents;
    this.set = compile(documents, { trace });
    const all = this.set.policies.flatMap((policy) => policy.rules.map((rule) => ({ policy, rule })));
    const obstacleOf = ({ policy, rule }: PolicyRule): string | undefined =>
      policy.payloadMode
        ? `a policy in ${policy.payloadMode} mode`
        : policy.kind.includes('Image')
          ? 'image verification'
          : OTHER_PHASES[rule.phase];
    this.rules = all.filter((each) => !obstacleOf(each));
    this.others = [
      ...this.set.diagnostics
        .filter(({ severity }) => severity === 'error')
        .map((fault) => naming(fault, `an invalid policy (${fault.message})`)),
      ...all.flatMap((each) => {
        const construct = each.rule.autogen ? undefined : obstacleOf(each);
        return construct ? [{ document: each.policy.document, path: each.rule.path, construct }] : [];
      }),
    ];
  }

  get targets(): Target[] {
    return this.rules.flatMap(({ rule }) => rule.targets);
  }

  /** The set without the policies that are only for scans. */
  atAdmission(): Policies {
    const forScans = new Set(this.set.policies.filter(({ admission }) => !admission).map(({ document }) => document));
    return forScans.size > 0 ? new Policies(this.documents.filter((document) => !forScans.has(document))) : this;
  }

  /** The result of each rule that may apply to the request: `pass`, `fail`, `skip` or an error. */
  outcomes(
    request: UnknownRequest,
    wanted: (rule: PolicyRule) => boolean = () => true,
    probe?: Probe,
  ): (PolicyRule & { outcome: Cases })[] {
    const stopped = new Map<Policy, Formula>();
    return this.rules.flatMap((each) => {
      const { policy, rule } = each;
      if (!(policy.stopAtFirst || wanted(each)) || !rule.targets.some((target) => covers(target, request))) return [];
      const isOwn = !policy.namespace
        ? TRUE
        : isForNamespace(request)
          ? FALSE
          : equalTexts(namespaceOf(request), constant(policy.namespace));
      const before = stopped.get(policy) ?? FALSE;
      const outcome = choose(
        and(isOwn, -before),
        () => this.#translate(each, request, wanted(each) ? probe : undefined),
        () => known('skip'),
      );
      if (policy.stopAtFirst) stopped.set(policy, or(before, is(outcome, 'pass'), is(outcome, 'fail')));
      return wanted(each) ? [{ ...each, outcome }] : [];
    });
  }

  /** Whether some rule fails the request. */
  fails(request: UnknownRequest, wanted?: (rule: PolicyRule) => boolean): Formula {
    return failsAny(this.outcomes(request, wanted));
  }

  #translate({ policy, rule }: PolicyRule, request: UnknownRequest, probe: Probe | undefined): Cases {
    const exceptions = this.set.exceptions.filter((exception) => exception.names(policy, rule));
    try {
      if (policy.language === 'classic') return classicOutcome(policy, rule, exceptions, request, probe);
      return policy.language === 'cel'
        ? validatingOutcome(policy, rule, exceptions, request, probe)
        : nativeOutcome(policy, rule, request, probe);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      // The result is unknown, but it is the same wherever the very same policy stands.
      const documents = [policy.document, ...exceptions.map(({ document }) => document), ...(policy.bindings ?? [])];
      const texts = documents.map(({ value }) => value);
      const key = formatJson([texts, policy.rules.indexOf(rule), numberOf(request)]);
      const is = (status: string): Formula => choice(`${status} ${key}`, error.place);
      return choose(
        is('fail'),
        () => known('fail'),
        () =>
          choose(
            is('error'),
            () => ERROR,
            () =>
              choose(
                is('pass'),
                () => known('pass'),
                () => known('skip'),
              ),
          ),
      );
    }
  }
}

const numbers = new WeakMap<UnknownRequest, number>();
let lastNumber = 0;

function numberOf(request: UnknownRequest): number {
  if (!numbers.has(request)) numbers.set(request, ++lastNumber);
  return numbers.get(request) as number;
}

/** An error counts as a failure, unless the policy's `failurePolicy` is Ignore. */
export function failsAny(outcomes: readonly { policy: Policy; outcome: Cases }[]): Formula {
  return any(
    outcomes.map(({ policy, outcome }) =>
      or(is(outcome, 'fail'), policy.failurePolicy === 'Fail' ? isError(outcome) : FALSE),
    ),
  );
}

/** Gives the results of the real engine that count as failures. */
export function failuresIn({ results }: Evaluation): Result[] {
  return results.filter(
    ({ policy, outcome: { status } }) => status === 'fail' || (status === 'error' && policy.failurePolicy === 'Fail'),
  );
}
