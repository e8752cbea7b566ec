// This folder answers questions about every request that a policy could see, where a test tries only a few.
//
//   compare(classicDocuments, celDocuments)                    // { verdict: 'proved' }
//   compare(ourDocuments, baselineDocuments, { implies: true }) // { verdict: 'refuted', witnesses: [a Pod] }
//
// classic/ and cel/ each translate one language into the logic of logic/, about the unknown request of requests/.
// solver/ then proves a formula impossible or gives values for it, and the real engine confirms those values.
import type { Operation } from '../kube/admission.ts';
import { isCrd } from '../kube/crd.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { Resource } from '../kube/resource.ts';
import type { Document } from '../policy/document.ts';
import { findExample, type SearchOptions } from './find.ts';
import { and, any, FALSE, iff } from './logic/formula.ts';
import { naming, NOWHERE } from './logic/place.ts';
import type { Place } from './logic/types.ts';
import { isError } from './logic/value.ts';
import { failsAny, failuresIn, Policies } from './policies.ts';
import { type Example, judgeExample } from './requests/example.ts';
import { ServedKinds, type RequestType } from './requests/served-kinds.ts';
import { describeFailures, type WitnessFailure, type Witness, witnessOf } from './witness.ts';

export interface ProveOptions {
  /** This is in milliseconds. A question that takes longer is undecided. */
  readonly timeout?: number | undefined;
  /** The milliseconds that the timeout counts. By default, those that pass. */
  readonly clock?: () => number;
  /** CRDs, for the schemas of custom kinds. Those among the documents count too. */
  readonly crds?: readonly Resource[] | undefined;
  /** The kinds that the cluster serves. By default, the built-in ones. */
  readonly discovery?: Discovery | undefined;
  /** The default is all of them. */
  readonly operations?: readonly Operation[] | undefined;
}

export interface CompareOptions extends ProveOptions {
  /** Asks only whether whatever passes the first set passes the second. */
  readonly implies?: boolean | undefined;
  /** Counts no error of the second set as a difference, nor a custom resource with fields of unlikely types. */
  readonly isLenient?: boolean;
}

export interface Proof {
  readonly verdict: 'proved' | 'refuted' | 'undecided';
  readonly witnesses: readonly Witness[];
  /** For an undecided question, this is what stood in the way. */
  readonly obstacle?: Place | undefined;
}

const DEFAULT_TIMEOUT = 60_000;

export interface Question extends SearchOptions {
  /** These rule out any proof. A witness may still be found. */
  readonly obstacles: readonly Place[];
  /** The types of request that some of the targets cover, within the operations that were asked about. */
  typesFor(targets: Policies['targets']): RequestType[];
}

export function questionAbout(
  sides: readonly Policies[],
  { timeout = DEFAULT_TIMEOUT, clock = () => performance.now(), crds = [], discovery, operations }: ProveOptions,
): Question {
  const deadline = clock() + timeout;
  const values = sides.flatMap(({ documents }) => documents.map(({ value }) => value));
  const catalog = new ServedKinds(
    values.filter((value) => !isCrd(value)),
    sides.flatMap(({ targets }) => targets),
    [...crds, ...values.filter(isCrd)],
    discovery,
  );
  return {
    catalog,
    obstacles: catalog.hasKindPatterns ? [naming(NOWHERE, 'a kind that is named by a pattern')] : [],
    isPastDeadline: () => clock() > deadline,
    typesFor: (targets) => catalog.typesFor(targets).filter(({ operation }) => operations?.includes(operation) ?? true),
  };
}

/** Do two sets of policies fail exactly the same requests? */
export function compare(first: readonly Document[], second: readonly Document[], options: CompareOptions = {}): Proof {
  const [a, b] = [new Policies(first), new Policies(second)];
  const [other] = [...a.others, ...b.others];
  if (other) return { verdict: 'undecided', witnesses: [], obstacle: other };
  const question = questionAbout([a, b], options);
  const [admitsA, admitsB] = [a.atAdmission(), b.atAdmission()];
  const proof = compareSets(admitsA, admitsB, question, options);
  if (proof.verdict === 'refuted' || (admitsA === a && admitsB === b)) return proof;
  // A policy that is only for scans sees no request, but what it would report must agree too.
  const withScans = compareSets(a, b, question, options);
  return withScans.verdict === 'proved' ? proof : withScans;
}

function compareSets(a: Policies, b: Policies, question: Question, { implies, isLenient }: CompareOptions): Proof {
  const differences = (example: Example): WitnessFailure[] => {
    const [ofA, ofB] = [a, b].map(({ set }) => judgeExample(set, example, question.catalog));
    if (!ofA || !ofB) return [];
    const [inA, inB] = [describeFailures(failuresIn(ofA), 'A'), describeFailures(failuresIn(ofB), 'B')];
    if (isLenient && failuresIn(ofB).some(({ outcome }) => outcome.status === 'error' || outcome.isFault)) return [];
    return inA.length === 0 ? inB : inB.length === 0 && !implies ? inA : [];
  };
  const { examples: [example] = [], obstacle } = findExample(
    {
      types: question.typesFor(implies ? b.targets : [...a.targets, ...b.targets]),
      goal: (request) => {
        const outcomes = b.outcomes(request);
        const [failsA, failsB] = [a.fails(request), failsAny(outcomes)];
        const isLeftOut = isLenient ? any(outcomes.map(({ outcome }) => isError(outcome))) : FALSE;
        return { formula: and(implies ? and(-failsA, failsB) : -iff(failsA, failsB), -isLeftOut) };
      },
      needsLikelyTypes: isLenient,
      confirm: (examples) => examples.every((each) => differences(each).length > 0),
    },
    question,
  );
  if (example) return { verdict: 'refuted', witnesses: [witnessOf(example, differences(example))] };
  const reason = obstacle ?? question.obstacles[0];
  return reason ? { verdict: 'undecided', witnesses: [], obstacle: reason } : { verdict: 'proved', witnesses: [] };
}

export interface ConversionProof extends Proof {
  /** The witness is a request that the original fails, without an error, and that the conversion admits. */
  readonly isUnsafe: boolean;
}

/** Compares a conversion with its original. Of the ways in which they differ, it gives one that is unsafe if it can. */
export function proveConversion(
  original: readonly Document[],
  converted: readonly Document[],
  options: ProveOptions = {},
): ConversionProof {
  const proof = compare(original, converted, options);
  if (proof.verdict !== 'refuted') return { ...proof, isUnsafe: false };
  const { witnesses } = compare(converted, original, { ...options, implies: true, isLenient: true });
  const unsafe = witnesses.map((witness) => ({
    ...witness,
    failures: witness.failures.map((failure) => ({ ...failure, side: 'A' as const })),
  }));
  return unsafe.length > 0 ? { verdict: 'refuted', witnesses: unsafe, isUnsafe: true } : { ...proof, isUnsafe: false };
}
