// Carries the expectations of one suite over to the new policies, and runs each to see that it still holds.
import { isDeepStrictEqual } from 'node:util';
import { meaningOf } from '../../../convert/check/meaning.ts';
import { reportRow } from '../../../engine/report.ts';
import type { Operation } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { Expectation } from '../../../offline/input/file-schemas.ts';
import { type TestedResource, judgeCandidates, mutatedForm } from '../../../offline/suite/candidates.ts';
import { checkExpectation, choose } from '../../../offline/suite/expectations.ts';
import type { Suite } from '../../../offline/suite/load.ts';
import { deepEqual, type Json } from '../../../values/json.ts';
import { isConverted, type PolicyMigration } from '../plan.ts';
import { combineSetups, withSubjectsHidden, NO_SETUP, type TestSetup, requiredSetupOf } from './setup.ts';

/** An expectation of the new suite. */
export interface Carried {
  /** The index of the expectation that it comes from. */
  readonly source: number;
  readonly expectation: Expectation;
  /** The mutated resources, where they differ from the expected ones only in ways that mean nothing. */
  readonly products?: readonly Resource[] | undefined;
}

/** Expectations that can share one test, because one setup serves them all. */
export interface ExpectationGroup {
  setup: TestSetup;
  readonly carried: Carried[];
}

export interface CarriedSuite {
  readonly groups: readonly ExpectationGroup[];
  /** The expectations that rest on values which no setup reproduces, each with the names of those values. */
  readonly dropped: readonly { readonly expectation: Expectation; readonly given: readonly string[] }[];
  /** How many passed before and fail now. */
  readonly broken: number;
  readonly failedBefore: number;
}

/** The two languages may name the same outcome differently, so a classic result may become one of these. */
const EQUIVALENTS: Readonly<Record<string, readonly string[]>> = { pass: ['skip'], skip: ['pass'], error: ['fail'] };

/** A suite that judges its resources only once for each operation. */
export class SuiteRunner {
  readonly suite: Suite;
  readonly #judged = new Map<Operation | undefined, Promise<TestedResource[]>>();

  constructor(suite: Suite) {
    this.suite = suite;
  }

  candidates(operation: Operation | undefined): Promise<TestedResource[]> {
    const judged = this.#judged.get(operation) ?? judgeCandidates(this.suite, operation as Expectation['operation']);
    this.#judged.set(operation, judged);
    return judged;
  }

  async holds(expectation: Expectation): Promise<boolean> {
    const rows = await checkExpectation(this.suite, expectation, await this.candidates(expectation.operation));
    return rows.every(({ passed }) => passed);
  }

  async chosen(expectation: Expectation): Promise<TestedResource[]> {
    return choose(expectation, await this.candidates(expectation.operation)).groups.flat();
  }
}

type RunnerFor = (setup: TestSetup) => Promise<SuiteRunner>;

/** One expectation about one resource, with the new policies that now answer for it. */
interface Case {
  readonly source: number;
  readonly original: Expectation;
  readonly successors: readonly Expectation[];
}

export async function carryOver(
  before: SuiteRunner,
  outcomes: readonly PolicyMigration[],
  runnerFor: RunnerFor,
): Promise<CarriedSuite> {
  const main: ExpectationGroup = { setup: NO_SETUP, carried: [] };
  const groups = [main];
  const members = new Map<ExpectationGroup, Case[]>();
  const dropped: CarriedSuite['dropped'][number][] = [];
  let [broken, failedBefore] = [0, 0];

  const place = async (each: Case, wanted: TestSetup): Promise<boolean> => {
    for (const group of [...groups, { setup: wanted, carried: [] }]) {
      const cases = [...(members.get(group) ?? []), each];
      const setup = cases.length === 1 ? wanted : combineSetups(group.setup, wanted);
      if (!setup) continue;
      const runner = await runnerFor(setup);
      // A new setup must not spoil the cases that the group has already.
      const others = isDeepStrictEqual(setup, group.setup) ? [] : cases.slice(0, -1);
      const [carried, ...rest] = await Promise.all(
        [each, ...others].map((one) => successorsThatHold(one, before, runner)),
      );
      if (!carried || rest.includes(undefined)) continue;
      if (!groups.includes(group)) groups.push(group);
      group.setup = setup;
      group.carried.push(...carried);
      members.set(group, cases);
      return true;
    }
    return false;
  };

  for (const [source, written] of (before.suite.test.results ?? []).entries()) {
    const outcome = outcomes.find((each) => isConverted(each) && isAbout(written, each));
    const translations = (outcome?.conversion.translations ?? []).filter(
      ({ rules }) => !written.rule || rules.includes(written.rule) || rules[0] === '',
    );
    const policies = new Set(translations.map(({ resources }) => resources[0]));
    for (const original of outcome && policies.size > 0 ? await byResource(written, before) : [written]) {
      const held = await before.holds(original);
      const [candidate] = await before.chosen(original);
      const rules = translations.flatMap((each) => each.rules);
      const required =
        outcome &&
        candidate &&
        requiredSetupOf(outcome, rules, candidate.judgement.subject.resource, before.suite.offline.values ?? {});
      const operation = original.operation ?? (required?.operation as Expectation['operation']);
      const successors =
        policies.size > 0 ? [...policies].map((policy) => renamed(original, policy, operation)) : [original];
      const each = { source, original, successors };
      const setup = required?.setup ?? NO_SETUP;
      const subjects = before.suite.subjects.map(({ subject }) => subject.resource);
      if (held && ((await place(each, setup)) || (await place(each, withSubjectsHidden(subjects, setup))))) continue;
      if (held && required?.given.length) {
        dropped.push({ expectation: original, given: required.given });
        continue;
      }
      if (held) broken++;
      else failedBefore++;
      main.carried.push(...successors.map((expectation) => ({ source, expectation })));
    }
  }
  return { groups, dropped, broken, failedBefore };
}

function isAbout({ policy: written }: Expectation, { policy: { value } }: PolicyMigration): boolean {
  const [name, namespace] = written.split('/').toReversed();
  return (
    name === value.metadata?.name &&
    (!namespace || !value.metadata?.namespace || namespace === value.metadata.namespace)
  );
}

/** Each resource may have values of its own, and so a setup and a result of its own. */
async function byResource(expectation: Expectation, runner: SuiteRunner): Promise<Expectation[]> {
  const { resources = [], resourceSpecs = [], ...rest } = expectation;
  const isOpen = resources.length + resourceSpecs.length === 0 || resources.some((name) => /[*?]/.test(name));
  const names =
    isOpen && resourceSpecs.length === 0 ? (await runner.chosen(expectation)).map(({ name }) => name) : resources;
  const parts = [
    ...[...new Set(names)].map((name) => ({ ...rest, resources: [name] })),
    ...resourceSpecs.map((spec) => ({ ...rest, resourceSpecs: [spec] })),
  ];
  return parts.length > 0 ? parts : [expectation];
}

function renamed(
  original: Expectation,
  policy: Resource | undefined,
  operation: Expectation['operation'],
): Expectation {
  const { rule: _, ...rest } = original;
  // Kyverno's own test command needs to be told the kind of the policy.
  const flag = `is${policy?.kind?.replace('Namespaced', '')}`;
  return { ...rest, policy: policy?.metadata?.name ?? '', [flag]: true, ...(operation && { operation }) };
}

/** The expectations that say of the new policies what the original said of the old. It gives undefined if none hold. */
async function successorsThatHold(
  { source, original, successors }: Case,
  before: SuiteRunner,
  after: SuiteRunner,
): Promise<Carried[] | undefined> {
  // In `validate.cel` a fault in an expression is a failure, and in a ValidatingPolicy it is an error.
  const wasFault = (await before.chosen(original)).some(({ results }) =>
    results.some(({ outcome }) => outcome.isFault),
  );
  const accepted = [original.result, ...(EQUIVALENTS[original.result] ?? []), ...(wasFault ? ['error'] : [])];
  const settled: { carried: Carried; isAnswered: boolean }[] = [];
  for (const successor of successors) {
    const answers = (await after.chosen(successor)).flatMap((candidate) =>
      candidate.results
        .filter(({ policy }) => policy.name === successor.policy)
        .map((result) => ({ candidate, result })),
    );
    const actual = answers.map(({ result }) => reportRow(result).result);
    // When a policy has several successors, one may not match a resource, and one may find a fault that the others
    // miss.
    const allowed = [...accepted, ...(successors.length > 1 ? ['pass', 'skip'] : [])];
    const result = [...actual, 'skip'].find((each) => allowed.includes(each)) as Expectation['result'] | undefined;
    const expectation = {
      ...successor,
      result: (await after.holds(successor)) ? successor.result : (result ?? successor.result),
    };
    const { patchedResources, ...bare } = expectation;
    const isAnswered = answers.length > 0;
    if (await after.holds(expectation)) {
      settled.push({ carried: { source, expectation }, isAnswered });
    } else if (
      patchedResources &&
      (await after.holds(bare)) &&
      (await haveSameEffect(original, successor, before, after))
    ) {
      const products = answers.map((answer) => mutatedForm(after.suite, answer.candidate, answer.result));
      settled.push({ carried: { source, expectation, products }, isAnswered });
    } else {
      return undefined;
    }
  }
  const answered = settled.filter(({ isAnswered }) => isAnswered);
  const kept = (answered.length > 0 ? answered : settled.slice(0, 1)).map(({ carried }) => carried);
  return kept.some(({ expectation }) => accepted.includes(expectation.result)) ? kept : undefined;
}

async function haveSameEffect(
  original: Expectation,
  successor: Expectation,
  before: SuiteRunner,
  after: SuiteRunner,
): Promise<boolean> {
  const effectOf = ({ isTarget, results, judgement, resource }: TestedResource): Json =>
    meaningOf((isTarget ? results[0]?.outcome.target?.after : judgement.patched) ?? resource);
  const [was, is] = await Promise.all([before.chosen(original), after.chosen(successor)]);
  return deepEqual(was.map(effectOf), is.map(effectOf));
}
