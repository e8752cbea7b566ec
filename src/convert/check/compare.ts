// This folder is the self-check. trials.ts makes up requests and ports.ts the answers to their lookups. This file runs
// the original and the converted policy on each, and compares what a user would notice.
import { evaluate } from '../../engine/evaluate.ts';
import type { Evaluation, Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { withoutControllerLabels } from '../../rules/classic/generate/labels.ts';
import type { Request } from '../../runtime/request.ts';
import { deepEqual, type Json, type JsonPath, valueAt } from '../../values/json.ts';
import type { Translation } from '../manifest.ts';
import { hasConflictingVariable, meaningOf } from './meaning.ts';
import { derivedTrials, givenTrials, type Trial } from './trials.ts';

/** How the original and the converted policy compared. A request counts only if one of them gave a result for it. */
export interface ComparisonCounts {
  /** This counts the requests made from the user's resources on which old and new agreed. */
  given: number;
  /** This counts the requests made from derived resources on which they agreed. */
  derived: number;
  /** This counts the agreed requests that the policy refused, changed or acted on. */
  acted: number;
  /** This counts the requests on which the original gave an error and the new policy a verdict. */
  undecided: number;
  disagreement?: Disagreement;
}

export interface Disagreement {
  readonly message: string;
  /** This is the path of the rule in the classic policy. */
  readonly path: JsonPath;
  readonly admission: AdmissionRequest;
  readonly isDerived: boolean;
  /** These are what the original and the translation changed or made. */
  readonly products: readonly [Json, Json];
}

interface ComparisonInputs {
  readonly before: PolicySet;
  readonly after: PolicySet;
  readonly translations: readonly Translation[];
  readonly samples: readonly Resource[];
}

/** What a user would notice of a run. */
interface Effect {
  readonly verdict: 'admits' | 'audits' | 'denies' | 'gives an error';
  readonly products: Json;
  readonly acts: boolean;
  readonly detail: string;
}

/** Runs old and new on the given and the derived requests, and stops at the first disagreement. */
export function compareRuns({ before, after, translations, samples }: ComparisonInputs): ComparisonCounts {
  const evidence: ComparisonCounts = { given: 0, derived: 0, acted: 0, undecided: 0 };
  for (const env of new Set(translations.map((each) => each.env))) {
    const policies = translations.filter((each) => each.env === env).map(({ resources }) => resources[0]);
    const names = policies.map((policy) => policy?.metadata?.name);
    // Rules that became one policy are run together, in their order.
    const rules = translations.flatMap((each) => (policies.includes(each.resources[0]) ? each.rules : []));
    const sources = { given: givenTrials(samples, env), derived: derivedTrials(env) };
    for (const source of ['given', 'derived'] as const) {
      for (const trial of sources[source]) {
        const was = run(before, trial, (_, rule) => rules.includes(rule) || rule === '');
        const is = run(after, trial, ({ name }) => names.includes(name));
        if (was.results.length + is.results.length === 0) continue;
        const [old, now] = [effectOf(was, trial), effectOf(is, trial)];
        if (agree(old, now, was, is) || bothBlock(old, is, trial)) {
          evidence[source]++;
          if (old.acts) evidence.acted++;
        } else if (old.verdict === 'gives an error') {
          evidence.undecided++;
        } else {
          const path = before.policies[0]?.rules.find(({ name }) => name === rules[0])?.path ?? [];
          return {
            ...evidence,
            disagreement: {
              path,
              admission: trial.admission,
              isDerived: source === 'derived',
              products: [old.products, now.products],
              message: describe(old, now, trial.admission, source),
            },
          };
        }
      }
    }
  }
  return evidence;
}

// The ports of a trial answer at once, so nothing waits.
function run(set: PolicySet, { admission, ports }: Trial, only: Request['only']): Evaluation {
  const evaluation = evaluate(set, { admission, only }, ports) as Evaluation;
  // The controllers pass over a deletion unless the rule asks for it.
  const isCarriedOut = ({ rule: { work } }: Result): boolean =>
    admission.operation !== 'DELETE' || work?.type !== 'mutateExisting' || work.runsOnDelete;
  return { ...evaluation, results: evaluation.results.filter(isCarriedOut) };
}

function effectOf({ results, patched }: Evaluation, { admission }: Trial): Effect {
  const having = (status: string): Result | undefined =>
    results.find(({ outcome, rule }) => outcome.status === status && (status === 'error' || rule.phase !== 'cleanup'));
  const [error, failure] = [having('error'), having('fail')];
  const made = results.flatMap(({ outcome }) => [
    // Each language labels what it generates with its own policy's name.
    ...(outcome.generated ?? []).map(({ resource }) => withoutControllerLabels(resource)),
    ...(outcome.target && !deepEqual(outcome.target.before, outcome.target.after)
      ? [meaningOf(outcome.target.after)]
      : []),
    ...(outcome.deletes ? ['deleted'] : []),
  ]);
  // Each language has its own annotation for what it has verified.
  const isAboutImages = results.some(
    ({ rule, policy }) => rule.phase === 'verifyImages' || policy.kind.endsWith('ImageValidatingPolicy'),
  );
  const [was, is] = [admission.object, patched].map((each) => (each && !isAboutImages ? meaningOf(each) : null));
  const changed = was && is && !deepEqual(was, is) ? is : null;
  const isRefused = hasConflictingVariable(changed) && !hasConflictingVariable(was);
  return {
    verdict: error || isRefused ? 'gives an error' : !failure ? 'admits' : failure.actions.deny ? 'denies' : 'audits',
    products: error ? null : { changed, made },
    acts: !error && Boolean(failure ?? changed ?? made[0]),
    detail: error?.outcome.message ?? '',
  };
}

function agree(old: Effect, now: Effect, { results }: Evaluation, after: Evaluation): boolean {
  // In `validate.cel` and in the conditions of an attestation, a fault is a failure.
  const failsOnFault = results.some(
    ({ policy, rule }) =>
      rule.phase === 'verifyImages' || valueAt(policy.document.value, [...rule.path, 'validate', 'cel']),
  );
  if (failsOnFault && old.acts && now.verdict === 'gives an error')
    return old.verdict !== 'denies' || after.results.some(({ actions }) => actions.deny);
  return old.verdict === now.verdict && deepEqual(old.products, now.products);
}

/** An update may turn a denial into an error that also denies, because the new policy reads the old object too. */
function bothBlock(old: Effect, { results }: Evaluation, { admission }: Trial): boolean {
  return old.verdict === 'denies' && admission.operation === 'UPDATE' && results.some(({ actions }) => actions.deny);
}

function describe(old: Effect, now: Effect, { operation, kind, name }: AdmissionRequest, source: string): string {
  const subject = `${operation} of ${source === 'given' ? `${kind.kind} ${name}` : `a derived ${kind.kind}`}`;
  if (old.verdict === now.verdict) return `the translation disagrees on ${subject}: it gives another result`;
  return `the translation disagrees on ${subject}: the original ${old.verdict}, and it ${now.verdict}${now.detail && ` (${now.detail})`}`;
}
